"""Credentials as the SDK takes them."""

SECRET = "tok_FAKE/1+vault?9f8e7d6c5b4a3210"
CLIENT_SECRET = "client: s3cret&0123"


def variable(name="API_TOKEN", value=SECRET, hosts=("api.example.com",), **fields):
    auth = {"type": "environment_variable", "secret_name": name, "secret_value": value}
    return auth | {"networking": {"type": "limited", "allowed_hosts": list(hosts)}} | fields


def bearer(url, token=SECRET):
    return {"type": "static_bearer", "mcp_server_url": url, "token": token}


def oauth(url, endpoint, style="client_secret_basic", **fields):
    login = {"type": style} | ({} if style == "none" else {"client_secret": CLIENT_SECRET})
    refresh = {"client_id": "my client", "refresh_token": "refresh-token-0"}
    refresh |= {"token_endpoint": endpoint, "token_endpoint_auth": login}
    refresh |= {"scope": "read write", "resource": url}
    auth = {"type": "mcp_oauth", "mcp_server_url": url, "access_token": "access-token-0"}
    return auth | {"refresh": refresh} | fields
