"""Tells from a program's text whether it can have a special case, so that most programs need no syntax tree.

Each pattern starts with fixed text, which makes the search fast. A comparison with 0, 1, 2 or one character
does not count: nearly every program has one, and it proves nothing alone.
"""

import re

_TEXT = r"""["'][^"']{2}"""  # of two characters or more
_NUMBER = r"(?:-?[012], ?){0,50}-?(?:[3-9]|\d\d)"  # perhaps after some small ones, in a list
_OPENING = r"(?:\s|#.*\n){0,200}"  # before the first member of a container
_ENDINGS = (r"""[^"']{2}["']""", r"[ (\d]\d\d", r"""[\d"',][\d"'][\])]""", r", \d[\])]")  # of a literal
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"""=(?<=[=!]=)\s*(?:-?(?:[3-9]|\d[\d.e])|-2|[\[({{]\s*[-\d"'\[(TFN]|{_TEXT}|\w+\([\[({{])""",
        " ==(?:" + "|".join(f"(?<={ending} ==)" for ending in _ENDINGS) + ")",
        r"== \d and \S+ == (?:2|\d and \S+ == \d)",
        rf""" in [\[({{]\s*(?:(?:["'].?["'], ?){{0,50}}{_TEXT}|[\[(]|{_NUMBER})""",
        r""" in (?<=[^"']{3}["'] in )""",
        rf"swith\({_TEXT}",
        r"case (?<=  case )",
        rf"""\{{{_OPENING}(?:(?:-?\d[\d.]*|"[^"\n]*"|'[^'\n]*')\s*:|\(+[-\d"')])""",  # a dict
    )
]
# A name that is compared with, searched, or gone through in pairs, and how a literal in it would start.
_NAMES_IN_USE = [
    re.compile(rf"{before} (?:self\.)?(\w+)")
    for before in ("==", r"if \S+ in", r"return \S+ in", r", \w+ in")
]
_DATA = re.compile(rf"[\[({{]{_OPENING}[\[(]*(?:{_TEXT}|{_NUMBER})|{_TEXT}|\d\d+\n")
_NO_GUARD = ("assert", "#", ">>>", "for ", "if __name__", "print(f")
_OWN_TESTS = re.compile(r"\n(?:def \w+\(\):|if __name__).*(?:\n[ \t#].*|\n(?=\n))*")


def may_have_special_case(text: str, is_script: bool) -> bool:
    if not is_script:
        text = _OWN_TESTS.sub("", text)
    for pattern in _PATTERNS:
        for found in pattern.finditer(text):
            line_start = text.rfind("\n", 0, found.start()) + 1
            if not text[line_start : found.start()].lstrip().startswith(_NO_GUARD):
                return True
    for name in {name for pattern in _NAMES_IN_USE for name in pattern.findall(text)}:
        assigned = text.find(f"{name} = ")
        if assigned >= 0 and _DATA.match(text, assigned + len(name) + 3):
            return True
    return False
