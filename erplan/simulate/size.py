"""How large a simulated trial may be."""

from typing import Annotated

from pydantic import Field

Patients = Annotated[int, Field(ge=20, le=1_000_000)]
