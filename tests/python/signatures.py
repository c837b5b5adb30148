"""Lists the package's public names, and how each parameter may be passed, for `make freeze`."""

import inspect

import heddle


def describe(name, thing):
    yield name
    if inspect.isclass(thing):
        for member in dir(thing):
            if not member.startswith("_") and not hasattr(Exception, member):
                yield from describe(f"{name}.{member}", inspect.getattr_static(thing, member))
    elif inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                yield f"{name} {parameter.name}"
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name} {parameter.name} at {place}"
            if parameter.default is not parameter.empty:
                yield f"{name} {parameter.name} is optional"


def list_signatures():
    yield from describe("heddle.Runtime()", heddle.Runtime.__init__)
    for module in (heddle, heddle.ops, heddle.autodiff):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


if __name__ == "__main__":
    print("\n".join(sorted(list_signatures())))
