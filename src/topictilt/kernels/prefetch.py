"""A hint to the processor, for kernels that jump about in a large array."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _type_prefetch(_: Any, array: Any, offset: Any) -> tuple[Any, Any]:
    """Start loading the item at a flat offset, which will be needed soon."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.gep(data, [args[1]])
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep, is_data = flag(0), flag(3), flag(1)
        builder.call(
            function, [builder.bitcast(address, cgutils.voidptr_t), for_reading, keep, is_data]
        )

    return types.void(array, offset), generate


prefetch: Any = intrinsic(_type_prefetch)
