"""Makes a C file whose two builds, one with -DHOST, call each other over random signatures."""

SIGNATURES = 25
INTEGERS = {"_Bool": 1, "signed char": 8, "unsigned char": 8, "short": 16, "unsigned short": 16,
            "int": 32, "unsigned": 32, "long": 64, "__int128": 128}
FLOATS = ["float", "float", "double", "double", "long double", "__float128", "_Complex float",
          "_Complex double", "_Complex long double"]
LANES = {"signed char": 1, "short": 2, "int": 4, "long": 8, "float": 4, "double": 8}
# `...` promotes these.
NARROW = {"float", *(name for name, bits in INTEGERS.items() if bits < 32)}
PREAMBLE = """#include <stdarg.h>
int puts(const char *);
#ifdef HOST
#define OURS(name) host_##name
#define THEIRS(name) guest_##name
#else
#define OURS(name) guest_##name
#define THEIRS(name) host_##name
#endif
#define CHECK(holds) if (!(holds)) puts(__func__)"""


class Types:
    """A type is its name and its leaves, each of which is a path and a scalar type."""

    def __init__(self, rng, has_avx):
        self.rng, self.definitions = rng, []
        self.vector_sizes = [8, 16, 16, 32] if has_avx else [8, 16, 16]

    def define(self, text):
        name = f"t{len(self.definitions)}"
        self.definitions.append(f"typedef {text.replace('NAME', name)};")
        return name

    def pick(self, depth=0):
        rng, choice = self.rng, self.rng.random()
        if choice < 0.12:
            lane = rng.choice(list(LANES))
            size = max(rng.choice(self.vector_sizes), 2 * LANES[lane])
            name = self.define(f"{lane} NAME __attribute__((vector_size({size})))")
            return name, [(f"[{index}]", lane) for index in range(size // LANES[lane])]
        if choice < 0.4 - 0.15 * depth:
            fields, leaves = "", []
            for index in range(rng.choice([1, 1, 2, 2, 3, 5])):
                (name, inner), length = self.pick(depth + 1), rng.choice([0, 0, 0, 0, 2, 3])
                fields += f"{name} f{index}{f'[{length}]' if length else ''}; "
                for item in [f"[{it}]" for it in range(length)] or [""]:
                    leaves += [(f".f{index}{item}{path}", scalar) for path, scalar in inner]
            layout = rng.choice([""] * 10 + ["__attribute__((packed))", "__attribute__((aligned(32)))"])
            return self.define(f"struct {layout} {{ {fields}}} NAME"), leaves
        scalar = rng.choice(list(INTEGERS) + FLOATS)
        return scalar, [("", scalar)]

    def literal(self, scalar):
        bits = self.rng.getrandbits
        if scalar == "__int128":
            return f"(__int128)((unsigned __int128){bits(64)}ul << 64 | {bits(64)}ul)"
        if scalar in INTEGERS:
            return f"({scalar}){bits(INTEGERS[scalar])}ul"
        return f"({scalar})({bits(20)}.5 + {bits(20)}.25i)"

    def value(self, variable, ty):
        """Statements that define a variable with a random value, and those that check it."""
        name, leaves = ty
        pairs = [(variable + path, self.literal(scalar)) for path, scalar in leaves]
        return (f"{name} {variable}; " + "".join(f"{place} = {it}; " for place, it in pairs),
                f"CHECK({' & '.join(f'({place} == {it})' for place, it in pairs)}); ")


def program(rng, has_avx):
    """It prints the name of each function that gets a wrong argument or result."""
    types, lines = Types(rng, has_avx), []
    for number in range(SIGNATURES):
        result, fixed = types.pick(), [types.pick() for _ in range(rng.choice([1, 2, 4, 8, 14]))]
        is_variadic = rng.random() < 0.3 and fixed[-1][0] not in NARROW
        extra = [types.pick() for _ in range(rng.randrange(12) if is_variadic else 0)]
        extra = [it for it in extra if it[0] not in NARROW]
        values = [types.value(f"a{index}", it) for index, it in enumerate(fixed + extra)]
        make_result, check_result = types.value("r", result)
        parameters = ", ".join([f"{it[0]} a{index}" for index, it in enumerate(fixed)] + ["..."] * is_variadic)
        fetch = "".join(f"{it[0]} a{index} = va_arg(list, {it[0]}); " for index, it in enumerate(extra, len(fixed)))
        if is_variadic:
            fetch = f"va_list list; va_start(list, a{len(fixed) - 1}); {fetch}va_end(list); "
        arguments = ", ".join(f"a{index}" for index in range(len(values)))
        lines += [
            f"{result[0]} THEIRS(callee{number})({parameters});",
            f"{result[0]} OURS(callee{number})({parameters}) {{",
            f"  {fetch}{''.join(check for _, check in values)}{make_result}return r;\n}}",
            f"void THEIRS(caller{number})(void);",
            f"void OURS(caller{number})(void) {{\n  {''.join(make for make, _ in values)}",
            f"  {result[0]} r = THEIRS(callee{number})({arguments}); {check_result}\n}}",
        ]
    both = "".join(f"  OURS(caller{it})(); THEIRS(caller{it})();\n" for it in range(SIGNATURES))
    return "\n".join([PREAMBLE, *types.definitions, *lines, f"#ifdef HOST\nint main(void) {{\n{both}}}\n#endif\n"])
