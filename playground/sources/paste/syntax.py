"""Patterns that split printed data into tokens such as keys, strings and brackets. Each must take linear time."""

import re

from playground import limits
from playground.sources.failures import cleaning

STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
LOG_PREFIX = cleaning.LOG_PREFIX.pattern.removeprefix("^")

_NEXT_EVENT = r"""[> \t]{0,20}(?:b')?(?:data: ?(?:\{["'.…]|\[DONE)|event: )"""
_NEXT_RESPONSE = r"""[^\n{"']{0,200}\{["'](?:id|object|model|choices)["']:"""
# Matches what may follow a value. A quote ends its string only if this comes next.
_AFTER_A_VALUE = (
    r"""\s{0,200}(?:\Z|[:}\])+]|//|\#|<[-<]|[←⬅👈]|\.\.\.|…|```|"\w+":|(?<=\s)\w+="""
    r"""|,\s{0,200}(?:["'{}\[\]().…/\#<`\d-]|\Z|(?<=\s)|\w+[=:(]|true|false|null|None)(?![a-z]+[ .]))"""
)

PIECE = re.compile(
    rf'''
    # vLLM prints a stop string with no quotes, whatever it holds.
    (?<=stop_reason=)(?!(?:None|\d+)[,)]|['"][^\n]{{0,200}}?['"][,) \n])
        (?P<stop>.{{1,{limits.MARKER_CHARACTERS}}}?)(?=\)\s*(?:\]|,\s*Comp|\Z))
    |(?P<end>\n(?:[ \t]*(?:```|~~~|</?think|<\|)|(?-x:{_NEXT_EVENT})|\n(?=[^\s"'{{}}\[\]).…/])(?!\w+[=:(])
        |(?<![,\[(:]\n)(?:(?-x:{LOG_PREFIX}))?(?:\{{["'\n]|[A-Z]\w*\(\w+=)))
    |(?P<space>[ \t,│]+|\n|(?://|[#]|<-|<<|[←⬅👈])(?![^\n]*(?:\.\.|…|omit|trunc|snip))[^\n]*|/\*[^.…*]*\*/)
    |(?P<key>(?:(?P<quoted>"[^"\\\n]{{0,200}}"|'[^'\\\n]{{0,200}}')[ ]*:|(?P<name>\w{{1,100}})[ ]?(?:=|:(?![/\d]))))
    |(?P<string>
        """(?P<triple>.*?)(?:"""|\Z)
        |"(?P<bare_json>\{{\s*"\w[^\n]{{0,2000}}?\}})"(?=(?-x:{_AFTER_A_VALUE})|\n)  # Markdown drops backslashes
        |b?(?P<plain>{STRING})(?=(?-x:{_AFTER_A_VALUE})|,?[ ]*\n)
        |b?(?P<quote>["'`])(?P<body>(?:[^"'`\\\n]+|\\.?|\n(?!(?-x:{_NEXT_EVENT})|(?-x:{_NEXT_RESPONSE}))
            |(?!(?P=quote)(?-x:{_AFTER_A_VALUE}))["'`])*)(?P<closed>(?P=quote))?)
    |(?P<dots>(?:\.\.+|…+)(?:[ ]*\([^()\n]*\)|(?:[ ]*[^\s"'{{}}\[\](),=:]+(?![^\s,)\]}}]))*)
        |(?://|[#]|<-)[^\n]*|/\*.*?(?:\*/|\Z)|<[^<>:\n]{{1,80}}>|\[(?:Object|Array)\])
    |(?P<opener>(?:[A-Z]\w{{0,60}}[ ](?=\{{))?[\[{{]|(?:[A-Za-z_][\w.]{{0,100}})?\()
    |(?P<closer>[\]}})])
    |(?P<word><[^<>\n]{{1,200}}>|[^\s"'{{}}\[\](),]+|.)''',
    re.VERBOSE | re.DOTALL,
)
