"""What can be said of a catalogue model from its size alone, before any of its files is fetched."""

from playground.models.catalogue import CatalogueEntry
from playground.models.memory import Hardware
from playground.models.progress import in_bytes

# Of a checkpoint in 16 bits. Any other precision takes at least a quarter.
_SHARES = {"fp32": 2.0, "bf16": 1.0, "fp16": 1.0, "int8": 0.5}
_SMALLEST_SHARE = 0.25
_EXPANDED_SHARE = 3.0  # of an MXFP4 checkpoint, which becomes bf16 on all but CUDA


def catalogue_status(entry: CatalogueEntry, precision: str, machine: Hardware) -> str:
    """It errs toward a fit, since Run checks exactly before it downloads the weights."""
    room = sum(machine.rooms) + machine.spare_ram
    if entry.quantised:
        least = entry.size_bytes * (1 if machine.kind == "cuda" else _EXPANDED_SHARE)
    else:
        least = entry.size_bytes * _SHARES.get(precision, _SMALLEST_SHARE)
    facts = ["cpu" if machine.kind == "cpu" else "GPU"]
    if least > room:
        needs = f"its weights take about {in_bytes(int(least))} or more"
        return f"{facts[0]} · does not fit: {needs}, and this machine has room for {in_bytes(room)}"
    if precision == "auto" and entry.size_bytes > room:
        facts.append(f"may not fit: it must be quantised to fit in {in_bytes(room)}")
    return " · ".join([*facts, f"Run downloads {in_bytes(entry.size_bytes)}"])
