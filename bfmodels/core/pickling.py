"""Let plain `pickle` carry objects that hold PyMC models, whose graphs hold closures."""

import copyreg
import io
import pickle
from typing import Any, Self

import cloudpickle


class Portable:
    """Pickles as one cloudpickle parcel, in which all that it refers to is stored once."""

    def __reduce__(self) -> tuple[Any, ...]:
        parcel = io.BytesIO()
        _ParcelPickler(parcel).dump(self)
        return pickle.loads, (parcel.getvalue(),)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


class _ParcelPickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Portable):
            return copyreg.__newobj__, (type(obj),), vars(obj)  # type: ignore[attr-defined]
        return super().reducer_override(obj)
