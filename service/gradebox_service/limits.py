"""What one request may ask of the service. Each field is also an option of `gradebox serve`."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from gradebox.errors import LimitError, TooLargeError
from gradebox.models import Item, Rules


class ServiceLimits(BaseModel):
    max_response_bytes: int = Field(default=1 << 20, ge=1, description="The longest response, in UTF-8.")
    max_items: int = Field(default=8192, ge=1, description="Items or problems in one request.")
    max_body_bytes: int = Field(default=256 << 20, ge=1, description="The largest request body.")
    max_json_depth: int = Field(default=64, ge=6, le=250, description="How deeply a body's JSON may nest.")
    max_queue_depth: int = Field(default=65_536, ge=1, description="Items accepted and not graded yet.")
    max_cpu_seconds: float = Field(
        default=60.0, gt=0, description="The most CPU time that rules may ask for."
    )
    max_memory_mb: int = Field(default=4096, ge=1, description="The most memory that rules may ask for.")

    def check_rules(self, rules: Rules) -> None:
        if rules.reference_time_factor and rules.max_scaled_cpu_seconds > self.max_cpu_seconds:
            raise LimitError(
                f"`rules.max_scaled_cpu_seconds` is above the limit of {self.max_cpu_seconds:g} "
                "(--max-cpu-seconds)"
            )
        for name, ceiling in (("cpu_seconds", self.max_cpu_seconds), ("memory_mb", self.max_memory_mb)):
            if getattr(rules, name) > ceiling:
                raise LimitError(
                    f"`rules.{name}` is above the limit of {ceiling:g} (--max-{name.replace('_', '-')})"
                )

    def check_count(self, count: int) -> None:
        if count > self.max_items:
            raise TooLargeError(f"a request may hold at most {self.max_items} items (--max-items)")

    def check_responses(self, items: Sequence[Item]) -> None:
        for index, item in enumerate(items):
            could_be = 4 * len(item.response) > self.max_response_bytes
            if could_be and len(item.response.encode("utf-8", "surrogatepass")) > self.max_response_bytes:
                raise TooLargeError(f"the response is longer than {self.response_limit}", item=index)

    @property
    def response_limit(self) -> str:
        return f"{self.max_response_bytes} bytes (--max-response-bytes)"
