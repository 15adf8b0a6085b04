"""Prints reference.md from the docstrings: python docs/make_reference.py > docs/reference.md"""

import inspect

import radiomorph

print("# Python reference\n")
print("Each name is in the package `radiomorph`. `docs/make_reference.py` writes this page.")
for name in radiomorph.__all__:
    member = getattr(radiomorph, name)
    summary, _, rest = inspect.getdoc(member).partition("\n\n")
    call = ""
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        bare = [
            each.replace(annotation=each.empty, **({"default": ...} if each.name == "say" else {}))
            for each in signature.parameters.values()
        ]
        call = f"{name}{inspect.Signature(bare)}\n\n"
    print(f"\n## `{name}`\n\n{summary}")
    if rest:
        print(f"\n```text\n{call}{rest.replace('  # doctest: +SKIP', '')}\n```")
