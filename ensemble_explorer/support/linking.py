"""Calls from one kernel to another, made cheap to compile.

Left alone, numba optimises a called function and emits its machine code once for itself and again
inside every caller above it, for each literal and integer width that is passed; and it spreads a
named tuple of arrays into seven arguments per array. Here a callee is only lowered, and LLVM
works once, on the kernel that Python calls. numba has no public way to do either, so this module
extends its private classes. tests/support/test_compiling.py fails if they move.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils, codegen, compiler, imputils, registry
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import infer_getattr, lower_cast, lower_getattr_generic, models, register_model


class _Reference(types.Type):
    """The address of a named tuple, whose fields can be read by name."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Reference", (self.target,)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.target else None


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager[kind.target].get_value_type().as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        # A tuple never changes, and saying so lets LLVM keep its fields in registers.
        value.add_attribute("noalias")
        target = registry.cpu_target.target_context
        value.attributes.dereferenceable = target.get_abi_sizeof(self.be_type.pointee)
        value.attributes.align = 8
        return value


@lower_cast(types.NamedTuple, _Reference)
def _take_address(context: Any, builder: Any, source: Any, kind: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@infer_getattr
class _Fields(templates.AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, address, 0, index))
    return imputils.impl_ret_borrowed(context, builder, kind.target[index], value)


def _passed_as(kind: types.Type) -> types.Type:
    if isinstance(kind, types.NamedTuple):
        return _Reference(kind)
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


class _CallerLibrary(codegen.JITCodeLibrary):
    """Optimised in one pass; numba's two earlier ones serve to prune reference counts."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # Long, and it only unpacks arguments.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        # Most loops here take two or three turns, so unrolling them only makes work.
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _CalleeLibrary(_CallerLibrary):
    """Linked into its callers as it is, and never run by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Pipeline(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        if state.flags.no_compile or not state.flags.nrt:
            kind = _CalleeLibrary if state.flags.no_compile else _CallerLibrary
            state.library = kind(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        return super().compile_extra(function)


class Linked(registry.CPUDispatcher):
    """A compiled function that Python calls as usual, and that other kernels take in whole."""

    _cache: Any
    _compiler: Any
    __name__: str

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options |= {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Pipeline)
        self._callee = cache(self._lower)

    def _lower(self, kinds: tuple[types.Type, ...]) -> Any:
        flags: Any = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = self.typingctx, self.targetctx
        result = compiler.compile_extra(
            *contexts, self.py_func, kinds, None, flags, {}, pipeline_class=_Pipeline
        )
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])
        return result

    def get_call_template(self, args: Any, kws: Any) -> Any:
        parameters, args = self._compiler.fold_argument_types(args, kws)
        signature = self._callee(tuple(map(_passed_as, args))).signature
        template = templates.make_concrete_template(self.__name__, self.__name__, [signature])
        return template, parameters, args, {}

    def get_overload(self, kinds: Any) -> Any:
        return self._callee(tuple(kinds)).fndesc
