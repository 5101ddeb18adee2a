"""The server's routes. A webhook is checked, stored in the queue and answered; no work is done here."""

import hashlib
import hmac
import json
import logging
import re

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from bot.github.events import read_event
from bot.workflows import metrics
from bot.workflows.recovery import cause_of, trouble
from bot.workflows.services import Services

log = logging.getLogger(__name__)
MAX_PAYLOAD = 25 * 1024 * 1024
_DELIVERY = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_PRIVATE_PAGE = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def create_app(services: Services, webhook_secret: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/webhook")
    async def webhook(request: Request) -> Response:
        with metrics.WEBHOOK_SECONDS.time():
            try:
                body = await _signed_body(request, webhook_secret)
                response = await run_in_threadpool(_accept, services, request, body)
            except HTTPException as refusal:
                response = JSONResponse({"detail": refusal.detail}, refusal.status_code)
        metrics.WEBHOOKS.labels(response.status_code).inc()
        return response

    @app.get("/healthz")
    def health() -> Response:
        problem = trouble(services)
        return JSONResponse({"status": problem or "ok"}, 503 if problem else 200)

    @app.get("/metrics")
    def report_metrics() -> Response:
        for labels, size in services.queues.sizes().items():
            metrics.QUEUED.labels(*labels).set(size)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/evidence/{token}")
    def evidence(token: str) -> Response:
        if not token.isalnum() or (page := services.evidence.page(token)) is None:
            raise HTTPException(404, "there is no such page; old ones are removed to save space")
        return HTMLResponse(page, headers=_PRIVATE_PAGE)

    return app


async def _signed_body(request: Request, secret: str) -> bytes:
    too_large = HTTPException(413, "the payload is larger than 25 MB")
    if int(request.headers.get("content-length", 0)) > MAX_PAYLOAD:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_PAYLOAD:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the payload was cut short") from None
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), request.headers.get("x-hub-signature-256", "").encode()):
        raise HTTPException(401, "the signature does not match; check the App's webhook secret")
    return bytes(body)


def _accept(services: Services, request: Request, body: bytes) -> Response:
    name, delivery = request.headers.get("x-github-event"), request.headers.get("x-github-delivery", "")
    if not name or not _DELIVERY.fullmatch(delivery):
        raise HTTPException(400, "the X-GitHub-Event or X-GitHub-Delivery header is missing")
    try:
        event = read_event(name, json.loads(body))
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"malformed payload: {' '.join(str(error).split())[:300]}") from None
    if event is None:
        return JSONResponse({"status": "ignored"})
    try:
        services.queues.submit(event, delivery)
    except OperationalError as error:
        log.warning("could not store a delivery: %s", cause_of(error))
        services.missed_delivery.set()
        raise HTTPException(503, "the delivery could not be stored; it will be asked for again") from None
    return JSONResponse({"status": "queued"}, 202)
