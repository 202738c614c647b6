import re

import pytest

from pithead.service import accounts

PASSWORD = "a long password"


def is_signed_in(visitor):
    return visitor.get("/jobs").status_code == 200


def test_signing_in_leads_back_to_the_page_that_was_asked_for(site, visit):
    accounts.add(site, "returning", "viewer", PASSWORD)
    visitor = visit()
    form = visitor.get("/jobs?status=failed", follow_redirects=True).text
    wanted = re.search(r'name="next" value="(.*?)"', form)[1]
    assert visitor.post("/sign-in", name="Returning ", password=PASSWORD, next=wanted).json == {
        "location": "/jobs?status=failed"
    }
    assert is_signed_in(visitor)
    visitor.post("/sign-out")
    assert not is_signed_in(visitor)


@pytest.mark.parametrize("elsewhere", ["//example.com", "https://example.com", "/\\example.com", "/\t/example.com"])
def test_signing_in_never_leads_to_another_site(visit, elsewhere):
    assert visit("owner").get("/sign-in", query_string={"next": elsewhere}).location == "/"


def test_a_false_link_signs_no_one_in(visit):
    visitor = visit()
    assert "That link has expired" in visitor.get("/sign-in?key=made-up").text
    assert not is_signed_in(visitor)


def test_wrong_passwords_are_throttled(site, visit):
    accounts.add(site, "forgetful", "viewer", PASSWORD)
    visitor = visit()
    tries = [visitor.post("/sign-in", name="forgetful", password="wrong").status_code for _ in range(5)]
    assert tries == [422] * 5
    assert visitor.post("/sign-in", name="forgetful", password=PASSWORD).status_code == 429


def test_a_new_password_takes_the_old_one_and_signs_out_other_browsers(site, visit):
    accounts.add(site, "careful", "viewer", PASSWORD)
    here, there = visit("careful"), visit("careful")
    assert here.post("/account/password", current="wrong", password="another password").json["field"] == "current"
    assert here.post("/account/password", current=PASSWORD, password="short").json["field"] == "password"
    assert is_signed_in(there)
    here.post("/account/password", current=PASSWORD, password="another password")
    assert is_signed_in(here)
    assert not is_signed_in(there)


def test_a_token_is_shown_once_and_can_be_revoked(site, visit):
    owner = visit("owner")
    token = re.search(r"pithead_[\w-]+", owner.post("/account/tokens", name="nightly script").text)[0]
    page = owner.get("/account").text
    assert token not in page
    assert accounts.user_with_token(site, token).name == "owner"
    owner.post(re.search(r'formaction="(/account/tokens/\w+/delete)"', page)[1])
    assert accounts.user_with_token(site, token) is None


def test_an_admin_adds_changes_and_removes_a_user(site, visit):
    owner = visit("owner")
    assert owner.post("/users", name="new", role="boss", password=PASSWORD).json["field"] == "role"
    owner.post("/users", name="new", role="viewer", password=PASSWORD)
    newcomer = visit("new")
    assert newcomer.get("/new").status_code == 403
    owner.post("/users/new/edit", role="analyst", password="")
    assert newcomer.get("/new").status_code == 200
    owner.post("/users/new/delete")
    assert not is_signed_in(newcomer)


def test_a_connections_location_is_never_shown(visit, tmp_path):
    owner = visit("owner")
    assert owner.post("/connections", name="exports", kind="folder", location=str(tmp_path)).status_code == 200
    for page in (owner.get("/connections").text, owner.get("/datasets").text):
        assert "exports" in page
        assert str(tmp_path) not in page


def test_an_error_is_a_page_that_names_its_cause_as_text(visit):
    reply = visit("owner").get("/jobs/<b>none")
    assert (reply.status_code, reply.mimetype) == (404, "text/html")
    assert "There is no job &#34;&lt;b&gt;none&#34;." in reply.text
