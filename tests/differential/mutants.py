"""Makes one small change to LLVM text, which mostly still parses and so reaches the verifier."""

import re

# A word gives way to another of its family.
FAMILIES = [it.split() for it in (
    "i1 i8 i32 i64 i128 ptr float double void token label",
    "add sub mul udiv sdiv urem shl lshr and or xor fadd fmul",
    "trunc zext sext bitcast ptrtoint inttoptr addrspacecast fptosi sitofp fpext fptrunc",
    "eq ne ult slt sgt oeq uno",
    "unordered monotonic acquire release acq_rel seq_cst",
    "private internal weak linkonce_odr common appending extern_weak available_externally dso_local hidden",
    "null undef poison zeroinitializer none true false",
    "noundef nonnull noalias zeroext signext inreg returned nest immarg readonly writeonly swiftself",
    "nounwind noinline alwaysinline optnone optsize noreturn naked cold hot speculatable builtin",
    "tail musttail notail",
    "fastcc coldcc tailcc anyregcc preserve_mostcc x86_intrcc",
    "nsw nuw exact inbounds disjoint nneg fast volatile",
)]
FAMILY_OF = {word: family for family in FAMILIES for word in family}
TOKEN = re.compile(r'"[^"]*"|[%@!#]?[\w.$-]+')
# Each pattern ends where a word of that family may stand.
OPENINGS = [(r"^(?:define|declare|@\S+ =) ", 5), (r"[(,] ?(?:ptr|i\d+|double) ", 7),
            (r"^attributes .*?\{ ", 8), (r" (?=call )", 9), (r"(?:call|invoke|define|declare) ", 10)]


def mutate(rng, text):
    """The changed text, and the line that changed."""
    lines = [it for it in text.splitlines() if it and not it.startswith((";", "source_filename", "target"))]
    while True:
        at = rng.randrange(len(lines))
        line, choice = lines[at], rng.random()
        if choice < 0.2 and line.startswith("  "):
            del lines[at]
            if choice < 0.15:
                lines.insert(max(0, at + rng.choice([-5, -2, -1, 1, 2, 5])), line)
            return "\n".join(lines), f"moved or removed: {line.strip()}"
        lines[at] = add_word(rng, line) if choice < 0.45 else swap_token(rng, line, lines[max(0, at - 12):at + 12])
        if lines[at] != line:
            return "\n".join(lines), lines[at].strip()


def add_word(rng, line):
    pattern, family = rng.choice(OPENINGS)
    ends = [it.end() for it in re.finditer(pattern, line)]
    if not ends:
        return line
    at = rng.choice(ends)
    return f"{line[:at]}{rng.choice(FAMILIES[family])} {line[at:]}"


def swap_token(rng, line, neighbours):
    tokens = list(TOKEN.finditer(line))
    if not tokens:
        return line
    token = rng.choice(tokens)
    word = token[0]
    if word[0] in '%@!#"':
        others = [it for it in TOKEN.findall("\n".join(neighbours)) if it[0] == word[0]]
    elif word.lstrip("-").isdigit():
        others = ["0", "1", "2", "3", "-1", "64", "4294967296"]
    else:
        others = FAMILY_OF.get(word, [word])
    return line[:token.start()] + rng.choice(others) + line[token.end():]
