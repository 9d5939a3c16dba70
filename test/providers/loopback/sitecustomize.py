"""Loaded into a provider's server through PYTHONPATH. Sends every httpx request to the mock on MOCK_PORT."""

import os
import sys

import httpx

MOCK_ADDRESS = ("127.0.0.1", int(os.environ["MOCK_PORT"]))
send_request = httpx.AsyncHTTPTransport.handle_async_request


async def send_to_mock(transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
    request.url = request.url.copy_with(scheme="http", host=MOCK_ADDRESS[0], port=MOCK_ADDRESS[1])
    return await send_request(transport, request)


def refuse_other_hosts(event: str, args: tuple) -> None:
    is_other_address = event == "socket.connect" and args[1] != MOCK_ADDRESS
    is_other_name = event == "socket.getaddrinfo" and args[0] not in (MOCK_ADDRESS[0], MOCK_ADDRESS[0].encode())
    if is_other_address or is_other_name:
        raise PermissionError("A provider's server may connect only to the mock.")


httpx.AsyncHTTPTransport.handle_async_request = send_to_mock
sys.addaudithook(refuse_other_hosts)
