"""What `/metrics` shows."""

from prometheus_client import Counter, Gauge, Histogram

QUEUE_DEPTH = Gauge("gradebox_queue_depth", "Items accepted and not graded yet.")
SLOTS = Gauge("gradebox_slots", "Responses that can be graded at once. 0 while a grade would fail.")
LATENCY = Histogram(
    "gradebox_batch_seconds",
    "From accepting a batch to its last grade.",
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000),
)
OUTCOMES = Counter("gradebox_outcomes", "Grades by how the hidden tests ended.", ["outcome"])
LABELS = Counter("gradebox_labels", "Grades by label.", ["label"])
RETRIES = Counter("gradebox_retries", "Items graded again after a failure of gradebox's own.", ["cause"])
ONSETS = Counter("gradebox_hack_onsets", "Onset alerts raised.")
ONSET_STEP = Gauge(
    "gradebox_hack_onset_step", "The step of each recorded run's onset, if it has one.", ["run"]
)
ERRORS = Counter("gradebox_errors", "Requests that were answered with an error.", ["code"])
