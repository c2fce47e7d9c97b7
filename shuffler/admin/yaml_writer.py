"""YAML that Kubernetes reads as we mean it."""

import re
from collections.abc import Mapping

import yaml


class _Dumper(yaml.SafeDumper):
    pass


class _RepeatingDumper(_Dumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Kubernetes reads y, n, 1e3 and 0o7 as booleans and numbers, and PyYAML would leave them bare.
    ambiguous = re.fullmatch(r"[yYnN]|[-+.]*\d.*", text)
    style = "|" if "\n" in text else '"' if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(*documents: Mapping[str, object], aliases: bool = False) -> str:
    """With `aliases`, a list or mapping that occurs twice is written once."""
    return yaml.dump_all(documents, Dumper=_Dumper if aliases else _RepeatingDumper, sort_keys=False)
