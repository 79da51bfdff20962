import base64

import pytest
from openai import BadRequestError, NotFoundError

from tests.api.openai.talk import message
from tests.support.model import Reply


async def test_an_upload_is_the_same_file_in_both_apis(openai, client):
    ours = await openai.files.create(file=("dir/a.csv", b"1,2\r\n"), purpose="user_data")
    theirs = await client.files.upload(file=("b.txt", b"private"))

    assert (await openai.files.wait_for_processing(ours.id)).filename == "a.csv"
    assert (await openai.files.content(ours.id)).content == b"1,2\r\n"
    assert (await client.files.retrieve_metadata(ours.id)).mime_type == "text/csv"
    assert (await openai.files.retrieve(theirs.id)).bytes == 7
    with pytest.raises(BadRequestError, match="lets no upload be downloaded"):
        await openai.files.content(theirs.id)

    await client.files.delete(ours.id)
    with pytest.raises(NotFoundError) as caught:
        await openai.files.retrieve(ours.id)
    assert (caught.value.type, caught.value.code) == ("invalid_request_error", None)


async def test_a_loop_can_delete_files_of_one_purpose_while_it_pages(openai):
    made = [
        await openai.files.create(file=("f", b"x"), purpose=purpose)
        for purpose in ("fine-tune", "vision", "evals", "vision") * 3
    ]

    listed = openai.files.list(purpose="fine-tune", limit=1, order="asc")
    gone = [(await openai.files.delete(file.id)).id async for file in listed]

    assert gone == [file.id for file in made[::4]]
    assert len((await openai.files.list(purpose="evals")).data) == 3


async def test_expiry_is_as_asked_and_a_month_for_batches(openai):
    hour = {"anchor": "created_at", "seconds": 3600}
    brief = await openai.files.create(file=b"x", purpose="user_data", expires_after=hour)
    batch = await openai.files.create(file=b"x", purpose="batch")

    assert [one.expires_at - one.created_at for one in (brief, batch)] == [3600, 30 * 86400]
    for fields, param in [
        ({"purpose": "play"}, "purpose"),
        ({"expires_after": hour | {"seconds": 31 * 86400}}, "expires_after.seconds"),
        ({"expires_after": hour | {"anchor": "now"}}, "expires_after.anchor"),
    ]:
        with pytest.raises(BadRequestError) as caught:
            await openai.files.create(file=b"x", **{"purpose": "user_data"} | fields)
        assert caught.value.param == param


async def test_files_in_a_message_reach_the_model(openai, start, model):
    upload = await openai.files.create(file=("feed.txt", b"Oats at six."), purpose="user_data")
    inline = base64.b64encode("Hay at noon.".encode("utf-16")).decode()
    visit, script = await start([]), model.play(Reply("Read."))

    async def send(*parts):
        event = message(script.prompt)
        event["input"][0]["content"] += [{"type": "input_file"} | part for part in parts]
        await visit.send(event)

    with pytest.raises(BadRequestError, match="is a PDF, or text"):
        await send({"file_data": "AAEC"})
    await send({"file_id": upload.id}, {"file_data": f"data:text/plain;base64,{inline}"})
    await visit.reaches("idle")

    seen = str(script.requests[0]["messages"][-1])
    assert "Oats at six." in seen and "Hay at noon." in seen
    assert len(await visit.items()) == 4
