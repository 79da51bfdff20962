"""Deliveries over HTTPS, to endpoints with good and bad certificates."""

import ssl

import trustme

from tests.automation.support import Hook, Receiver


async def serve(authority, name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return await Receiver().start(context)


async def test_only_a_trusted_certificate_for_the_host_gets_events(own_server, tmp_path):
    (trusted := trustme.CA()).cert_pem.write_to_path(bundle := tmp_path / "authority.pem")
    receivers = [
        await serve(trusted, "127.0.0.1"),
        await serve(trusted, "other.example"),
        await serve(trustme.CA(), "127.0.0.1"),
    ]
    try:
        server = await own_server(
            SSL_CERT_FILE=str(bundle),
            HOSTLER_ALLOW_PRIVATE_HOSTS=",".join(one.address for one in receivers),
            HOSTLER_WEBHOOK_RETRY_SECONDS="0.05",
        )
        async with server.http() as http, server.anthropic() as client:
            good, *bad = [await Hook.create(http, one, "agent.created") for one in receivers]
            await client.beta.agents.create(name="new", model="mock")

            assert await good.types() == ["agent.created"]
            for hook in bad:
                (delivery,) = await hook.settled()
                assert (delivery["status"], hook.requests) == ("failed", [])
                assert "certificate" in delivery["attempts"][-1]["error"]
    finally:
        for one in receivers:
            await one.stop()
