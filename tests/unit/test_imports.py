"""What the code imports: no cycles among its own modules."""

from graphlib import TopologicalSorter

import grimp

PACKAGES = ("pithead", "pithead_web", "pithead_worker")


def test_no_module_imports_itself_through_others():
    """Imports inside functions count too. The `CycleError` names the modules."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
