"""Lists the package's public names, and how each parameter may be passed, for `make freeze`."""

import inspect

import heddle


def describe(name, thing):
    yield name
    if inspect.isclass(thing):
        for member in dir(thing):
            value = inspect.getattr_static(thing, member, None)
            if hasattr(Exception, member):
                continue
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", value)
            elif member.endswith("__") and inspect.isfunction(value):
                yield f"{name}.{member}"
    elif inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        named = [each for each in parameters if each.kind.name[:3] != "VAR"]
        required = sum(each.default is each.empty for each in named)
        yield from (f"{name} needs at most {most}" for most in range(required, len(named) + 1))
        for place, parameter in enumerate(parameters):
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                yield f"{name} {parameter.name}"
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name} {parameter.name} at {place}"
            if parameter.default is not parameter.empty:
                yield f"{name} {parameter.name} is optional"


def list_signatures():
    yield from describe("heddle.Runtime()", heddle.Runtime.__init__)
    yield from describe("heddle.autodiff.Tape()", heddle.autodiff.Tape.__init__)
    for module in (heddle, heddle.ops, heddle.autodiff):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


if __name__ == "__main__":
    print("\n".join(sorted(list_signatures())))
