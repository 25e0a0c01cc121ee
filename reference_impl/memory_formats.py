"""The memory formats that ops take as an argument."""

from enum import Enum


class MemoryFormat(Enum):
    contiguous_format = "contiguous_format"
    preserve_format = "preserve_format"
    channels_last = "channels_last"
    channels_last_3d = "channels_last_3d"

    def __repr__(self) -> str:
        return f"torch.{self.name}"
