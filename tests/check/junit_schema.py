"""What the schema of Ant's JUnit reports (JUnit.xsd) demands of each element."""

import re
from xml.etree import ElementTree

ANY, SOME, WHOLE, DECIMAL = r"(?s).*", r"(?s).+", r"\d+", r"\d+(\.\d+)?"
SUITE = {
    **dict.fromkeys(["name", "package", "hostname"], SOME),
    **dict.fromkeys(["id", "tests", "failures", "errors", "skipped?"], WHOLE),
    "timestamp": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d",
    "time": DECIMAL,
}
# The children in their order, and all the attributes. "?" marks one that may be left out.
ELEMENTS = {
    "testsuites": ("(testsuite )*", {}),
    "testsuite": ("properties (testcase )*system-out system-err ", SUITE),
    "testcase": ("(skipped |error |failure )?", {"name": ANY, "classname": ANY, "time": DECIMAL}),
    "failure": ("", {"type": ANY, "message?": ANY}),
    "error": ("", {"type": ANY, "message?": ANY}),
    "skipped": ("", {"message?": ANY}),
    "properties": ("", {}),
    "system-out": ("", {}),
    "system-err": ("", {}),
}


def validated(document):
    root = ElementTree.fromstring(document.encode())
    for element in root.iter():
        children, attributes = ELEMENTS[element.tag]
        assert re.fullmatch(children, "".join(f"{child.tag} " for child in element)), element.tag
        assert {name for name in attributes if not name.endswith("?")} <= element.attrib.keys()
        for name, value in element.items():
            pattern = attributes.get(name) or attributes.get(f"{name}?")
            assert pattern and re.fullmatch(pattern, value), (element.tag, name, value)
    return root
