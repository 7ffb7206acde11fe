#!/usr/bin/env python3
"""Calls every function of clang's SSE to AVX2 headers, and compares Sheaf's results with llc's."""

import argparse
import pathlib
import re
import subprocess
import sys
import tempfile

# The headers, with the flags to compile them for. SSE2 is tried with and without VEX.
SSE2 = ["xmmintrin", "emmintrin"]
SSE4 = ["pmmintrin", "tmmintrin", "smmintrin", "crc32intrin", "__wmmintrin_aes", "__wmmintrin_pclmul",
        "shaintrin", "adcintrin"]
AVX2 = ["avxintrin", "avx2intrin", "fmaintrin", "f16cintrin", "bmiintrin", "bmi2intrin"]
EXTRAS = ["-maes", "-mpclmul", "-msha"]
SUITES = [(SSE2, []), (SSE2 + SSE4, ["-march=x86-64-v2", *EXTRAS]),
          (SSE2 + SSE4 + AVX2, ["-march=x86-64-v3", *EXTRAS])]
# These change the state of the processor, or give undefined lanes.
LEFT_OUT = re.compile(r"csr|undefined|monitor|mwait|cast\w+128_\w+256|_MM_")
FUNCTION = re.compile(r"^static __inline_* +([\w ]+?)\s+__DEFAULT_FN\w*\s+(\w+)\(([^)]*)\)", re.M)
MACRO = re.compile(r"^/// +(\w[\w ]*?) (_\w+)\(([^)]*)\);", re.M)


def case(number, result, name, parameters, is_macro):
    arguments = []
    for index, parameter in enumerate(it.strip(" /\n") for it in parameters.split(",")):
        ty = re.sub(r"\w+$", "", parameter).strip()
        if not ty:
            continue
        place = f"(in + {256 * index})"
        if "*" in ty:
            arguments.append(f"({ty})({place if 'const' in ty else 'out + 1024'})")
        elif "gather" in name and parameter.endswith(" i"):
            lane = "int" if "i32gather" in name else "long"
            arguments.append(f"({ty})(*({lane} __attribute__((vector_size(sizeof({ty})))) *){place} & 63)")
        elif is_macro and "__m" not in ty and ("const" in ty or index == parameters.count(",")):
            arguments.append("1")
        elif re.search("float|double|__m(128|256)d?$", ty):
            # Small whole numbers, since the payload of a NaN depends on the order of operands.
            lane = "double" if re.search("double|d$", ty) else "float"
            arguments.append(f"({{ union {{ {ty} all; {lane} lanes[8]; }} u = {{}}; for (int i = 0; i < 8; i++)"
                             f" u.lanes[i] = {place}[i] / 4.0 + 0.125; u.all; }})")
        else:
            arguments.append(f"*({ty} *){place}")
    call = f"{name}({', '.join(arguments)})"
    if result != "void":
        call = f"__auto_type r = {call}; {'r = r == r ? r : 0;' * (result in ('float', 'double'))} *(__typeof__(r) *)out = r"
    return f"void case{number}(signed char *in, char *out) {{ {call}; }}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheaf")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--llc", default="llc-22")
    options = parser.parse_args()
    include = pathlib.Path(subprocess.check_output([options.clang, "-print-resource-dir"], text=True).strip())
    driver, failures = pathlib.Path(__file__).with_name("operations.c"), 0
    for headers, flags in SUITES:
        text = "".join((include / "include" / f"{it}.h").read_text() for it in headers)
        found = [(*it, False) for it in FUNCTION.findall(text)]
        found += [(*it, True) for it in MACRO.findall(text) if f"#define {it[1]}(" in text]
        found = [it for it in found if not LEFT_OUT.search(it[1])]
        source = ["#include <immintrin.h>", *(case(number, *it) for number, it in enumerate(found))]
        source.append(f"void *cases[] = {{{''.join(f'case{it}, ' for it in range(len(found)))}0}};")
        with tempfile.TemporaryDirectory() as folder:
            def run(*command, **more):
                return subprocess.check_output(command, cwd=folder, text=True, **more)

            run(options.clang, "-O1", "-fno-strict-aliasing", "-w", "-fPIC", *flags, "-S", "-emit-llvm", "-xc", "-", "-o", "cases.ll",
                input="\n".join(source))
            outputs = []
            for compiler in ([options.llc], [pathlib.Path(options.sheaf).resolve(), "llc", "--check-allocation"]):
                run(*compiler, "-relocation-model=pic", "-filetype=obj", "cases.ll", "-o", "cases.o")
                run("cc", "-O1", driver.resolve(), "cases.o", "-lm", "-o", "program")
                outputs.append(run("./program").split())
        wrong = [it[1] for it, first, second in zip(found, *outputs) if first != second]
        print(f"{len(wrong)} of {len(found)} differ with {flags[:1]}", *wrong)
        failures += len(wrong)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
