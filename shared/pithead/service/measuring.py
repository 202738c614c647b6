"""Fills in the sizes of what was stored before the catalog kept them. It commits each folder as it goes."""

from sqlalchemy import select, update

from pithead.catalog import manifests
from pithead.catalog.tables import DatasetFile, DatasetVersion, Job
from pithead.service.site import DATASET, Site


def measure_all(site: Site) -> None:
    site = site.everywhere()
    _list_unlisted_datasets(site)
    _measure_datasets(site)
    _measure_results(site)


def _list_unlisted_datasets(site: Site) -> None:
    """Those of format 1 have no manifest, and use their own folder alone."""
    has_manifest = select(DatasetFile.key).where(DatasetFile.dataset_id == DatasetVersion.id).exists()
    unlisted = select(DatasetVersion).where(DatasetVersion.status == "ready", ~has_manifest)
    with site.catalog.reading() as session:
        versions = session.scalars(unlisted).all()
    for version in versions:
        sizes = {f"{version.root}/{DATASET}": 0} | site.storage.sizes(version.root)
        with site.catalog.writing(durable=False) as session:
            if session.scalar(unlisted.filter_by(id=version.id, job_id=version.job_id)):
                manifests.record(session, version.id, sizes, sizes)


def _measure_datasets(site: Site) -> None:
    with site.catalog.reading() as session:
        roots = session.scalars(select(DatasetFile.root).filter_by(bytes=None).distinct()).all()
    for root in roots:
        sizes = site.storage.sizes(root)
        with site.catalog.writing(durable=False) as session:
            for file in session.scalars(select(DatasetFile).filter_by(root=root, bytes=None)).all():
                file.bytes = sizes.get(file.key, 0)


def _measure_results(site: Site) -> None:
    unmeasured = select(Job.id).filter_by(status="succeeded", makes_dataset=False, result_bytes=None)
    with site.catalog.reading() as session:
        ids = session.scalars(unmeasured).all()
    for id in ids:
        size = sum(site.storage.sizes(Job(id=id).root).values())
        with site.catalog.writing(durable=False) as session:
            session.execute(update(Job).filter_by(id=id).values(result_bytes=size))
