"""The queue, schedules and models."""

import io

import pandas as pd
from playwright.sync_api import expect

from pithead.service.samples import SAMPLES
from tests.browser.chromium import button, choose_file, link, wait_for_charts


def test_the_queue_says_why_jobs_wait_and_keeps_a_selection_while_it_updates(page, server, customers):
    page.goto("/queue")
    small_jobs = page.locator("#queues section", has_text="Small jobs")
    button(small_jobs, "Pause").click()
    expect(small_jobs).to_contain_text("Paused")
    try:
        doomed = server.client.submit("chain", customers, name="Doomed")
        expect(page.locator(f"#job-{doomed.id}")).to_contain_text("The queue for small jobs is paused")
        page.get_by_label("Select Doomed").check()
        urgent = server.client.submit("chain", customers, name="Urgent", priority="high")
        expect(page.locator("#active .name")).to_have_text(["Urgent", "Doomed"])
        expect(page.get_by_label("Select Doomed")).to_be_checked()
        expect(page.get_by_label("Select Doomed")).to_be_focused()
        expect(page.get_by_label("Select Urgent")).not_to_be_checked()
        button(page.locator("#bulk"), "Cancel").click()
        expect(page.locator("#notices")).to_contain_text("Cancelled 1 job.")
    finally:
        button(small_jobs, "Resume").click()
    expect(page.locator("#active")).to_contain_text("Nothing is running or waiting.")
    assert (doomed.refresh().status, urgent.refresh().status) == ("cancelled", "succeeded")


def test_a_running_job_shows_its_progress_and_can_be_cancelled_and_deleted(page, server, customers):
    job = server.client.submit("chain", customers, rounds=2000, seconds=0.05)
    page.goto(f"/jobs/{job.id}")
    expect(page.locator("#progress")).to_contain_text("Chaining")
    expect(page.locator(".partitions span")).to_have_count(4)
    button(page, "Cancel").click()
    expect(page.locator("#job-state")).to_contain_text("Cancelled")
    button(page, "More actions").click()
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    page.wait_for_url("/jobs")
    assert job.id not in [other.id for other in server.client.jobs()]


def test_a_failure_shows_its_cause_with_the_traceback_folded(page, server, customers):
    job = server.client.submit("chain", customers, trouble="raise", in_coordinator=True)
    page.goto(f"/jobs/{job.id}")
    expect(page.get_by_role("alert")).to_contain_text("The job failed")
    expect(page.locator("details pre")).to_be_hidden()
    page.get_by_text("Technical details").click()
    expect(page.locator("details pre")).to_contain_text("ZeroDivisionError")


def test_a_job_is_scheduled_gets_new_data_shows_its_changes_and_is_rolled_back(page, server):
    job = server.client.run("kmeans", server.upload(SAMPLES["customers"].as_csv(), "members"), k=4)
    page.goto(f"/jobs/{job.id}")
    button(page, "Name the segments").click()
    page.get_by_role("textbox", name="Cluster 0").fill("Regulars")
    page.get_by_label("Model name").fill("Member segments")
    button(page, "Save the names").click()
    expect(page.locator(".sections")).to_contain_text("Regulars")

    link(page, "Schedule this").click()
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Berlin")
    page.get_by_label("Cron expression").fill("sometimes")
    button(page, "Create the schedule").click()
    expect(page.locator("[data-field='schedule.cron'] .problem")).to_contain_text("is not valid")
    button(page, "Every month").click()
    expect(page.locator("#timetable")).to_contain_text("first day of every month")
    button(page, "Create the schedule").click()
    page.wait_for_url("/schedules/*")

    choose_file(page, "newer.csv", SAMPLES["customers"].as_csv(seed=1))
    expect(page.locator("#notices")).to_contain_text('version 2 of "members"')
    button(page, "Run now").click()
    expect(page.locator("#runs")).to_contain_text("Promoted")
    link(page, "Model and versions").click()
    link(page.locator("#version-2"), "Changes").click()
    page.wait_for_url("**tab=Changes")
    wait_for_charts(page)
    expect(page.locator(".sankey").first).to_contain_text("Regulars")

    page.go_back()
    button(page.locator("#version-1"), "Roll back").click()
    expect(page.locator("#version-1")).to_contain_text("Current")
    assert server.client.model("Member segments").current == 1
    button(page, "Compare").click()
    expect(page.locator(".sankey").first).to_contain_text("Regulars")


def test_a_model_scores_a_row_and_a_file_without_touching_its_training_data(page, server, segments):
    row = {"age": "56", "orders_a_year": "6", "order_value": "175", "days_since_order": "45"}
    [expected] = segments.predict([row])
    page.goto(f"/jobs/{segments.id}/use")
    for name, value in row.items():
        page.get_by_label(name, exact=True).fill(value)
    button(page, "Predict").click()
    expect(page.locator("#prediction")).to_contain_text(f"Cluster {expected['cluster']}")

    choose_file(page, "customers.csv", pd.DataFrame([row] * 3).to_csv(index=False))
    page.wait_for_url("**/tables/predictions")
    expect(page.locator(".facts")).to_contain_text("Rows scored")
    scored = pd.read_csv(io.StringIO(page.request.get(f"{page.url}.csv").text()))
    assert scored.cluster.tolist() == [expected["cluster"]] * 3
    assert server.client.dataset("customers").version == 1


def test_a_category_is_picked_from_its_values(page, server):
    job = server.client.run("naive_bayes", server.upload("sky,play\n" + "sun,yes\nrain,no\n" * 9), target="play")
    page.goto(f"/jobs/{job.id}/use")
    for sky, play in [("sun", "yes"), ("rain", "no")]:
        page.get_by_label("sky").select_option(sky)
        button(page, "Predict").click()
        expect(page.locator("#prediction .answer")).to_have_text(play)


def test_labels_become_a_column_of_a_new_dataset(page, segments):
    page.goto(f"/jobs/{segments.id}")
    button(page, "More actions").click()
    button(page, "Add the labels to the data").click()
    button(page, "Make the dataset").click()
    expect(page.locator(".preview thead")).to_contain_text("cluster")


def test_a_schedule_is_edited_paused_and_deleted(page, server, customers):
    schedule = server.client.schedule("Weekly", "0 3 1 1 *", "kmeans", "customers", params={"k": 3, "restarts": 2})
    page.goto(f"{schedule.path}/edit")
    page.get_by_label("Clusters (k)").fill("5")
    page.get_by_label("Versions to keep").fill("7")
    button(page, "Save").click()
    button(page, "Pause").click()
    expect(page.locator(".heading")).to_contain_text("Paused")
    schedule.refresh()
    assert (schedule.params, schedule.keep_versions, schedule.timezone) == ({"k": 5, "restarts": 2}, 7, "UTC")
    button(page, "More actions").click()
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    page.wait_for_url("/schedules")
    assert "Weekly" not in [other.name for other in server.client.schedules()]
