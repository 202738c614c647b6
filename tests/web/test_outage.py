import io


def test_with_redis_down_an_upload_is_kept_and_the_pages_say_why_it_waits(visit):
    owner = visit("owner")
    dataset = owner.post("/datasets", file=(io.BytesIO(b"a,b\n1,2\n"), "waiting.csv")).json["location"]
    for address in (dataset, "/queue"):
        page = owner.get(address).text
        assert "waiting" in page
        assert "Redis is not answering" in page
