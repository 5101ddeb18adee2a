"""What `/metrics` reports."""

from prometheus_client import Counter, Gauge, Histogram

WEBHOOKS = Counter("kernelgate_webhooks", "Webhook requests, by the status of the answer.", ["status"])
WEBHOOK_SECONDS = Histogram("kernelgate_webhook_seconds", "The time to answer a webhook.")
EVENTS = Counter("kernelgate_events", "Events taken from the queue, by how they ended.", ["kind", "result"])
EVENT_SECONDS = Histogram("kernelgate_event_seconds", "The time to handle an event.", ["kind"])
CHECKS = Counter("kernelgate_checks", "Checks published, by conclusion.", ["conclusion"])
RUNS = Counter("kernelgate_runs", "Measurement jobs that this process ran, by how they ended.", ["result"])
QUEUED = Gauge("kernelgate_queue_size", "Unfinished work in the whole installation.", ["queue", "state"])
