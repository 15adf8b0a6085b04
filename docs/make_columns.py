"""Prints columns.md from the schema: python docs/make_columns.py > docs/columns.md"""

from radiomorph.results.schema import SECTIONS

print("# Columns\n")
print("`docs/make_columns.py` writes this page from the schema that every output format uses.")
print("A precision of `.3f` is three decimals, and `.4e` is five figures.")
print("[Measurements](measurements.md) says how each is found, and when it is empty.")
for title, section in SECTIONS.items():
    print(
        f"\n## {title}\n\n| Column | Description | Unit | Precision | UCD |\n|---|---|---|---|---|"
    )
    for name, kind in section.items():
        precision = f"`{kind.precision}`" if kind.precision else ""
        print(f"| `{name}` | {kind.description} | {kind.unit or ''} | {precision} | `{kind.ucd}` |")
