"""The way from Python into a kernel, as LLVM instructions: `entry(classes, arguments)`.

It checks each argument against the classes that `native.py` lists, and reads arrays where they lie. Numba's own
wrapper needs Numba to be imported, and for a kernel with fifty arrays takes longer to compile than the kernel.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from basketry.compute.native import C_ORDER, F_ORDER, WRITEABLE, flags_of

BYTE, INT, WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
POINTER = BYTE.as_pointer()

HEAD = object.__basicsize__
CLASS, LENGTH, ITEMS = HEAD - 8, HEAD, tuple.__basicsize__
"""Where a Python object has its class, and a tuple its length and items."""
DATA, NDIM, SHAPE, STRIDES, _, DTYPE, FLAGS = range(HEAD, HEAD + 56, 8)
SCALAR_CLASS, BYTE_ORDER = HEAD, HEAD + 10
"""The fields of NumPy's `PyArrayObject` and `PyArray_Descr`, which its binary interface fixes."""


class EntryWriter:
    def __init__(self, context: Any, symbol: str) -> None:
        self.context, self.module = context, context.create_module(symbol)
        self.function = ir.Function(self.module, ir.FunctionType(POINTER, [POINTER, POINTER]), symbol)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.python = context.get_python_api(self.builder)
        self.refusal = self.function.append_basic_block()
        self.n_classes = 0
        self.names: list[str] = []
        """What follows the classes: `module:name` of an object, or a dtype."""

    def write(self, described: Any, values: tuple[Any, ...] | None) -> None:
        """Call the function that Numba has `described`. Without sample `values`, it takes pointers and integers."""
        builder, python, convention = self.builder, self.python, self.context.call_conv
        given, kinds = self.function.args[1], described.argtypes
        if values is None:
            self._expect(self._field(given, LENGTH, WORD), WORD(len(kinds)))
            arguments = [self._bare(self._item(given, place), kind) for place, kind in enumerate(kinds)]
        else:
            self._expect_class(given)
            arguments = self._members(given, kinds, values)
        with builder.if_then(cgutils.is_not_null(builder, python.err_occurred()), likely=False):
            builder.ret(POINTER(None))
        callee = self.context.declare_function(self.module, described)
        state = python.save_thread()
        status, result = convention.call_function(builder, callee, described.restype, kinds, arguments)
        python.restore_thread(state)
        with builder.if_then(status.is_error, likely=False):
            convention.raise_error(builder, python, status)
            builder.ret(POINTER(None))
        builder.ret(self._box(result, described.restype))
        builder.position_at_end(self.refusal)
        python.incref(refused := self._named("builtins:NotImplemented"))
        builder.ret(refused)

    def _field(self, address: Any, offset: int, kind: Any = POINTER) -> Any:
        return self.builder.load(self.builder.bitcast(self.builder.gep(address, [WORD(offset)]), kind.as_pointer()))

    def _item(self, items: Any, place: int) -> Any:
        return self._field(items, ITEMS + 8 * place)

    def _expect(self, found: Any, wanted: Any, test: str = "==") -> None:
        onward = self.function.append_basic_block()
        self.builder.cbranch(self.builder.icmp_unsigned(test, found, wanted), onward, self.refusal)
        self.builder.position_at_end(onward)

    def _expect_class(self, holder: Any, offset: int = CLASS) -> None:
        self._expect(self._field(holder, offset), self._item(self.function.args[0], self.n_classes))
        self.n_classes += 1

    def _named(self, name: str) -> Any:
        self.names.append(name)
        return self._item(self.function.args[0], self.n_classes + len(self.names) - 1)

    def _members(self, given: Any, kinds: Any, values: tuple[Any, ...]) -> list[Any]:
        self._expect(self._field(given, LENGTH, WORD), WORD(len(values)))
        pairs = enumerate(zip(kinds, values, strict=True))
        return [self._unbox(self._item(given, place), kind, value) for place, (kind, value) in pairs]

    def _unbox(self, given: Any, kind: Any, value: Any) -> Any:
        self._expect_class(given)
        if isinstance(value, tuple):
            return self.context.make_tuple(self.builder, kind, self._members(given, kind, value))
        if isinstance(value, np.ndarray):
            return self._array(given, kind, value)
        return self.context.get_dummy_value() if value is None else self._number(given, kind)

    def _bare(self, given: Any, kind: Any) -> Any:
        """An array stands for its address."""
        builder, word = self.builder, cgutils.alloca_once(self.builder, WORD)
        is_array = builder.icmp_unsigned("==", self._field(given, CLASS), self._named("numpy:ndarray"))
        with builder.if_else(is_array) as (array, number):
            with array:
                builder.store(self._field(given, DATA, WORD), word)
            with number:
                builder.store(self._number(given, types.int64), word)
        return builder.load(builder.bitcast(word, self.context.get_value_type(kind).as_pointer()))

    def _array(self, given: Any, kind: Any, value: np.ndarray) -> Any:
        """It has no count of references, since the caller's tuple keeps it alive."""
        builder, dtype = self.builder, self._field(given, DTYPE)
        self._expect_class(dtype, SCALAR_CLASS)
        self._expect(self._field(dtype, BYTE_ORDER, BYTE), BYTE(ord(">")), "!=")
        self._expect(self._field(given, NDIM, INT), INT(value.ndim))
        matter = WRITEABLE | C_ORDER | (0 if kind.layout == "C" else F_ORDER)
        self._expect(builder.and_(self._field(given, FLAGS, INT), INT(matter)), INT(flags_of(value)))
        shape, strides = (
            [self._field(sizes, 8 * axis, WORD) for axis in range(value.ndim)]
            for sizes in (self._field(given, SHAPE), self._field(given, STRIDES))
        )
        array = self.context.make_array(kind)(self.context, builder)
        data = self._field(given, DATA, self.context.get_data_type(kind.dtype).as_pointer())
        populate_array(array, data, shape, strides, value.itemsize, meminfo=None)
        return array._getvalue()

    def _number(self, given: Any, kind: Any) -> Any:
        if isinstance(kind, types.Boolean):
            return self.builder.trunc(self.python.object_istrue(given), ir.IntType(1))
        if isinstance(kind, types.Float):
            value, wide = self.python.float_as_double(given), types.float64
        else:
            name = "PyLong_AsLongLong" if kind.signed else "PyLong_AsUnsignedLongLongMask"
            value, wide = self._call(name, WORD, given), types.int64 if kind.signed else types.uint64
        return self.context.cast(self.builder, value, wide, kind)

    def _box(self, value: Any, kind: Any) -> Any:
        """A new Python object, which takes over the value's references."""
        builder, python = self.builder, self.python
        if isinstance(kind, types.Array):
            array = builder.bitcast(cgutils.alloca_once_value(builder, value), POINTER)
            form = self._named("numpy:ndarray"), INT(kind.ndim), INT(1), self._named(as_dtype(kind.dtype).str)
            boxed = self._call("NRT_adapt_ndarray_to_python_acqref", POINTER, array, *form)
            self.context.nrt.decref(builder, kind, value)
            return boxed
        if not isinstance(kind, types.BaseTuple):
            return python.from_native_value(types.unliteral(kind), value)
        boxed = python.tuple_new(len(kind))
        for place, member in enumerate(kind):
            python.tuple_setitem(boxed, place, self._box(builder.extract_value(value, place), member))
        if isinstance(kind, types.BaseNamedTuple):
            members, own = boxed, kind.instance_class
            boxed = python.call(self._named(f"{own.__module__}:{own.__qualname__}"), members)
            python.decref(members)
        return boxed

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [one.type for one in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)
