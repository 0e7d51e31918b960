"""The import-linter contract for code that runs where Emerge is not installed."""

import sys

from importlinter import Contract, ContractCheck, fields, output


class Standalone(Contract):
    """Each entry's packages import only from each other and the standard library."""

    packages = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        strays = []
        for together in map(str.split, self.packages):
            own = set(together).union(*map(graph.find_descendants, together))
            strays += [
                f"{module} imports {imported}"
                for module in sorted(own)
                for imported in sorted(graph.find_modules_directly_imported_by(module) - own)
                if imported.partition(".")[0] not in sys.stdlib_module_names
            ]
        return ContractCheck(kept=not strays, metadata={"strays": strays})

    def render_broken_contract(self, check):
        for stray in check.metadata["strays"]:
            output.print_error(stray)
