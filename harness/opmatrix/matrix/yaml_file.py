"""Reads a YAML file into the types of `yaml_tree`, and explains what is wrong with a bad one."""

import re
from pathlib import Path

import yaml

from opmatrix.base.errors import InputError, Location
from opmatrix.matrix.yaml_commas import repair_list, repair_mapping
from opmatrix.matrix.yaml_tree import Unquoted, YamlList, YamlMapping

MOST_CASES = 1_000_000
_MOST_VALUES = 10 * MOST_CASES
_MOST_DEPTH = 50
_STANDARD_TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path, shown: str) -> object:
    """Return the file's one document, or `None` if it has none. `shown` names the file in messages."""
    try:
        content = path.read_bytes()
        return _YamlReader(content, shown).read()
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}", Location(shown)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(
            f"not valid text ({error.reason}); save it as UTF-8", Location(shown, line)
        ) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content, shown) from None


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, shown: str) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context}, from line {error.context_mark.line + 1})"
    lines = content.splitlines()
    if any(re.match(rb" *\t", text) for text in lines[line - 1 : line]):
        message += "; indent with spaces, not tabs"
    if any(text.startswith(b"```") for text in lines[line - 1 : line]):
        message += "; remove the Markdown fence"
    for number in range(max(1, line - 1), min(line, len(lines)) + 1):
        if "\N{NO-BREAK SPACE}".encode() in lines[number - 1]:
            message += f"; line {number} holds a no-break space, so retype its spaces"
    return InputError(message, Location(shown, line))


class _YamlReader(yaml.CSafeLoader):
    """Has PyYAML compose the nodes, and converts each node once, however many aliases it has."""

    def __init__(self, content: bytes, shown: str) -> None:
        super().__init__(content)
        self._shown, self._depth = shown, 0
        self._values: dict[yaml.Node, object] = {}
        self._sizes: dict[yaml.Node, int] = {}
        """How many values each node would hold with its aliases written out."""
        self._aliased: set[yaml.Node] = set()

    def descend_resolver(self, parent: yaml.Node, index: object) -> None:
        """Refuse deep nesting before it overflows the stack of the composer, which calls this per node."""
        if self._depth > _MOST_DEPTH:
            raise InputError(f"nested more than {_MOST_DEPTH} deep", self._at(parent))
        self._depth += 1

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def read(self) -> object:
        if (root := self.get_single_node()) is None:
            return None
        if isinstance(document := self._convert(root), YamlMapping):
            document.anchors = {
                key.value for key, node in root.value if self._aliased & {node, *_children(node)}
            }
        return document

    def _at(self, node: yaml.Node) -> Location:
        return Location(self._shown, node.start_mark.line + 1)

    def _convert(self, node: yaml.Node) -> object:
        if node in self._values:
            self._aliased.add(node)
            return self._values[node]
        if node in self._sizes:
            raise InputError("this anchor holds an alias of itself", self._at(node))
        if not node.tag.startswith(_STANDARD_TAG) or "/" in node.tag:
            raise InputError(f"the YAML tag {node.tag} means nothing to opmatrix", self._at(node))
        self._sizes[node] = 1
        if isinstance(node, yaml.ScalarNode):
            text = node.value if node.style else Unquoted(node.value)
            self._values[node] = None if node.tag == f"{_STANDARD_TAG}null" else text
        elif isinstance(node, yaml.SequenceNode):
            self._values[node] = self._list(node)
        elif isinstance(node, yaml.MappingNode):
            self._values[node] = self._mapping(node)
        self._sizes[node] += sum(self._sizes[child] for child in _children(node))
        if self._sizes[node] > _MOST_VALUES:
            raise InputError(
                f"with its aliases this holds over {_MOST_VALUES:,} values, too many for a matrix "
                f"(the limit is {MOST_CASES:,} cases)",
                self._at(node),
            )
        return self._values[node]

    def _list(self, node: yaml.CollectionNode) -> YamlList:
        if node.flow_style:
            node.value = repair_list(node, self._shown)
        items = YamlList(map(self._convert, node.value))
        items.lines = [child.start_mark.line + 1 for child in node.value]
        return items

    def _mapping(self, node: yaml.CollectionNode) -> YamlMapping:
        if node.flow_style:
            node.value = repair_mapping(node.value)
        mapping = YamlMapping()
        mapping.where, mapping.lines = self._at(node), {}
        merged: list[object] = []
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError("a key must be a name", self._at(key))
            if (name := key.value) in mapping:
                first = mapping.lines[name]
                raise InputError(f"the key {name!r} is repeated; it is first on line {first}", self._at(key))
            item = self._convert(child)
            if key.tag == f"{_STANDARD_TAG}merge":
                merged += item if isinstance(item, list) else [item]
            else:
                mapping[name], mapping.lines[name] = item, key.start_mark.line + 1
        for source in merged:
            if not isinstance(source, YamlMapping):
                raise InputError("'<<' merges a mapping or a list of mappings", mapping.where)
            for name in source:
                if name not in mapping:
                    mapping[name], mapping.lines[name] = source[name], source.lines[name]
        return mapping


def _children(node: yaml.Node) -> list[yaml.Node]:
    """Return a list's items or a mapping's values."""
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return node.value if isinstance(node, yaml.SequenceNode) else []
