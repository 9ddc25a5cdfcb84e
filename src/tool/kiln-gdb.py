"""Makes gdb and cuda-gdb print the elements of kiln's views. Load it with `source kiln-gdb.py`."""

import gdb
import gdb.printing


def describe(data, axes, budget):
    """The elements as nested braces. `budget` is a list that holds how many more may be shown."""
    if not axes:
        budget[0] -= 1
        return str(data.dereference())
    (extent, stride), items = axes[0], []
    for index in range(extent):
        if budget[0] <= 0:
            items.append("...")
            break
        items.append(describe(data + index * stride, axes[1:], budget))
    if extent == 0:
        budget[0] -= 1
    return "{" + ", ".join(items) + "}"


class ViewPrinter:
    def __init__(self, view):
        self.view = view

    def to_string(self):
        view, axes = self.view, []
        if "shape" in view.type.keys():
            rank = view["shape"].type.range()[1] + 1
            axes = [(int(view["shape"][k]), int(view["strides"][k])) for k in range(rank)]
        element = view["data"].type.target().unqualified()
        shape = "".join(f"[{extent}]" for extent, _ in axes)
        budget = [gdb.parameter("print elements") or float("inf")]
        return f"{element}{shape} = {describe(view['data'], axes, budget)}"


printers = gdb.printing.RegexpCollectionPrettyPrinter("kiln")
printers.add_printer("view", "^kiln_View<", ViewPrinter)
gdb.printing.register_pretty_printer(None, printers, replace=True)
