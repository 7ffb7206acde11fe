#!/usr/bin/env python3
"""Compiles generated operations on odd types with Sheaf and with llc, and compares what they compute.

Each case is a function that reads its operands from one buffer and writes its result to another.
A case may pass its operands through a function that the other compiler builds, which checks the ABI.
"""

import argparse
import pathlib
import random
import re
import subprocess
import sys
import tempfile

FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "x86_fp80": "f80",
            "fp128": "f128", "ptr": "p0"}
ODD_WIDTHS = [1, 2, 3, 7, 9, 17, 24, 31, 33, 40, 48, 56, 63, 65, 80, 96, 127, 128, 128, 128, 129,
              192, 256, 300, 640]
LENGTHS = [1, 2, 2, 3, 4, 4, 4, 5, 7, 8, 8, 8, 12, 16, 16, 32, 64]
INT_TESTS = "eq ne ugt uge ult ule sgt sge slt sle".split()
FLOAT_TESTS = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()
SLOT = 1024


class Type:
    """A scalar, or a vector of `length` of them."""

    def __init__(self, scalar, length=None):
        self.scalar, self.length = scalar, length
        self.is_float = scalar in FLOATS
        self.bits = FLOATS.get(scalar) or (64 if scalar == "ptr" else int(scalar[1:]))
        self.total = self.bits * (length or 1)
        self.suffix = (f"v{length}" if length else "") + SUFFIXES.get(scalar, scalar)

    def __str__(self):
        return f"<{self.length} x {self.scalar}>" if self.length else self.scalar

    def of(self, scalar):
        return Type(scalar if isinstance(scalar, str) else f"i{scalar}", self.length)

    def splat(self, number):
        return f"splat ({self.scalar} {number})" if self.length else str(number)


class Case:
    """One function. No operation in it gives poison, and no result shows a NaN's payload."""

    def __init__(self, rng, number):
        self.rng, self.number = rng, number
        self.lines, self.callees, self.declarations = [], [], set()
        self.inputs = self.outputs = 0
        kinds = [self.integer] * 5 + [self.floating] * 3 + [self.cast] * 4 + [self.lanes] * 3
        kinds += [self.reinterpret, self.reduction, self.aggregate, self.atomic, self.masked]
        rng.choice(kinds)()

    def emit(self, text):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def call(self, name, result, *arguments):
        types = ", ".join(str(ty) for ty, _ in arguments)
        self.declarations.add(f"declare {result} @{name}({types})")
        text = f"call {result} @{name}({', '.join(f'{ty} {it}' for ty, it in arguments)})"
        return self.lines.append("  " + text) if result == "void" else self.emit(text)

    def pick(self, is_float=None, is_vector=None):
        rng = self.rng
        is_float = rng.random() < 0.3 if is_float is None else is_float
        is_vector = rng.random() < 0.6 if is_vector is None else is_vector
        is_usual = rng.random() < (0.85 if is_vector else 0.2)
        if is_float:
            scalar = rng.choice(["float", "double"] if is_usual else list(FLOATS))
        else:
            scalar = f"i{rng.choice([1, 8, 8, 16, 16, 32, 32, 64, 64] if is_usual else ODD_WIDTHS)}"
        if not is_vector:
            return Type(scalar)
        return Type(scalar, rng.choice(LENGTHS if is_usual else [1, 2, 3, 4]))

    def constant(self, ty, low=None, high=None):
        def one():
            if ty.is_float:
                return f"{self.rng.randint(-64, 64) / 4:e}"
            if low is not None:
                return self.rng.randint(low, high)
            return self.rng.choice([0, 1, 3, -1, self.rng.getrandbits(ty.bits)]) % (1 << ty.bits)

        if not ty.length or self.rng.random() < 0.5:
            return ty.splat(one())
        return "<" + ", ".join(f"{ty.scalar} {one()}" for _ in range(ty.length)) + ">"

    def address(self):
        self.inputs += 1
        return self.emit(f"getelementptr i8, ptr %in, i64 {self.inputs % 16 * SLOT}")

    def load(self, ty):
        return self.emit(f"load {ty}, ptr {self.address()}, align {self.rng.choice([1, 16])}")

    def value(self, ty):
        rng = self.rng
        if self.inputs and rng.random() < 0.15 and ty.scalar not in ("x86_fp80", "fp128"):
            return self.constant(ty)
        if ty.length and rng.random() < 0.1:
            lane = f"{ty.scalar} {self.value(Type(ty.scalar))}"
            first = self.emit(f"insertelement {ty} poison, {lane}, i32 0")
            return self.emit(f"shufflevector {ty} {first}, {ty} poison, {ty.of(32)} zeroinitializer")
        if ty.scalar == "x86_fp80":
            wide = self.emit(f"fpext {ty.of('double')} {self.load(ty.of('double'))} to {ty}")
            factor = ty.splat("0xK3FFFC000000000000123")
            value = self.emit(f"fmul {ty} {wide}, {factor}")
        elif ty.is_float:
            value = self.load(ty)
            quiet = ty.splat("0xL00000000000000007FFF800000000001" if ty.bits == 128
                             else "0x7FF8000000000000")
            value = self.without_nan(ty, value, quiet)
        elif ty.scalar == "i1":
            wide = ty.of(rng.choice([8, 16, 32, 64]))
            value = self.emit(f"icmp slt {wide} {self.load(wide)}, {self.load(wide)}")
        elif ty.bits > 8 and rng.random() < 0.15:
            narrow = ty.of(rng.choice([it for it in (8, 16, 32, 64) if it < ty.bits]))
            value = self.emit(f"{rng.choice(['zext', 'sext'])} {narrow} {self.load(narrow)} to {ty}")
        elif ty.bits % 8 or ty.bits < 64 and not ty.length and rng.random() < 0.5:
            wide = ty.of((ty.bits // 64 + 1) * 64)
            value = self.emit(f"trunc {wide} {self.load(wide)} to {ty}")
        else:
            value = self.load(ty)
        return self.travel(ty, value)

    def travel(self, ty, value):
        """Perhaps sends the value through memory, a phi, or a function of the other compiler."""
        choice, label = self.rng.random(), f"b{len(self.lines)}"
        if choice < 0.06:
            self.lines.append(f"  store volatile {ty} {value}, ptr %slot, align 16")
            return self.emit(f"load volatile {ty}, ptr %slot, align 16")
        if choice < 0.12:
            self.lines.append(f"  br label %{label}\n{label}:")
            return_edge = f"  br i1 %always, label %{label}.on, label %{label}.off"
            self.lines += [return_edge, f"{label}.off:\n  br label %{label}.on\n{label}.on:"]
            return self.emit(f"phi {ty} [{value}, %{label}], [zeroinitializer, %{label}.off]")
        # LLVM pads such elements to a power of two when it passes them, and Sheaf does not.
        if choice < 0.24 and not re.search(r"<\d+ x i(129|192|300|640)>", str(ty)):
            before = [self.rng.choice([("i64", 1), ("double", 1.0)])] * self.rng.choice([0, 0, 5, 7])
            name = f"pass{self.number}.{label}"
            parameters = "".join(f"{it}, " for it, _ in before)
            self.callees.append(f"define {ty} @{name}({parameters}{ty} %x) {{\n  ret {ty} %x\n}}")
            return self.call(name, ty, *before, (ty, value))
        return value

    def without_nan(self, ty, value, instead="zeroinitializer"):
        is_nan = self.emit(f"fcmp uno {ty} {value}, {value}")
        return self.emit(f"select {ty.of(1)} {is_nan}, {ty} {instead}, {ty} {value}")

    def result(self, ty, value):
        if ty.is_float:
            nan = self.emit(f"fcmp uno {ty} {value}, {value}")
            self.result(ty.of(1), nan)
            value = self.without_nan(ty, value)
        elif ty.bits % 8:
            wide = ty.of(max(8, 1 << ty.bits.bit_length()))
            ty, value = wide, self.emit(f"{self.rng.choice(['zext', 'sext'])} {ty} {value} to {wide}")
        address = self.emit(f"getelementptr i8, ptr %out, i64 {self.outputs % 16 * SLOT}")
        self.outputs += 1
        self.lines.append(f"  store {ty} {value}, ptr {address}, align 1")

    def below(self, ty, bound):
        if self.rng.random() < 0.5:
            return self.constant(ty, 0, bound - 1)
        if ty.length and self.rng.random() < 0.4:
            lane = f"{ty.scalar} {self.below(Type(ty.scalar), bound)}"
            first = self.emit(f"insertelement {ty} poison, {lane}, i32 0")
            return self.emit(f"shufflevector {ty} {first}, {ty} poison, {ty.of(32)} zeroinitializer")
        return self.emit(f"urem {ty} {self.value(ty)}, {ty.splat(bound)}")

    def divisor(self, ty, dividend):
        if self.rng.random() < 0.5:
            number = self.rng.choice([2, 3, 7, 10, 16, -2, -5, self.rng.getrandbits(64), self.rng.getrandbits(ty.bits)])
            return ty.splat(number % (1 << ty.bits) if (number + 1) % (1 << ty.bits) > 1 else 2)
        value = self.value(ty)
        next_up = self.emit(f"add {ty} {value}, {ty.splat(1)}")
        is_risky = self.emit(f"icmp ult {ty} {next_up}, {ty.splat(2)}")
        return self.emit(f"select {ty.of(1)} {is_risky}, {ty} {ty.splat(2)}, {ty} {value}")

    def intrinsic(self, name, ty, *values, extra=()):
        return self.call(f"llvm.{name}.{ty.suffix}", ty, *[(ty, it) for it in values], *extra)

    def integer(self):
        rng, ty = self.rng, self.pick(False)
        value = self.value(ty)
        for _ in range(rng.choice([1, 1, 2, 3])):
            name = rng.choice("""add sub mul mul and or xor shl lshr ashr shl lshr ashr udiv sdiv urem
                srem icmp icmp icmp select smin smax umin umax abs ctpop ctlz cttz bswap bitreverse
                fshl fshr sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat overflow overflow
                scmp ucmp freeze switch""".split())
            if name in ("add", "sub", "mul", "and", "or", "xor"):
                value = self.emit(f"{name} {ty} {value}, {self.value(ty)}")
            elif name in ("shl", "lshr", "ashr"):
                value = self.emit(f"{name} {ty} {value}, {self.below(ty, ty.bits)}")
            elif name in ("udiv", "sdiv", "urem", "srem"):
                if ty.bits > 1:
                    value = self.emit(f"{name} {ty} {value}, {self.divisor(ty, value)}")
            elif name in ("icmp", "select"):
                other = self.value(ty)
                test = self.emit(f"icmp {rng.choice(INT_TESTS)} {ty} {value}, {other}")
                if name == "icmp":
                    self.result(ty.of(1), test)
                else:
                    value = self.emit(f"select {ty.of(1)} {test}, {ty} {self.value(ty)}, {ty} {other}")
            elif name in ("abs", "ctlz", "cttz"):
                value = self.intrinsic(name, ty, value, extra=[("i1", "false")])
            elif name in ("ctpop", "bitreverse", "bswap"):
                value = self.intrinsic(name if ty.bits % 16 == 0 else "bitreverse", ty, value)
                value = self.intrinsic("ctpop", ty, value) if rng.random() < 0.2 else value
            elif name in ("fshl", "fshr"):
                value = self.intrinsic(name, ty, value, self.value(ty), self.value(ty))
            elif name in ("sshl.sat", "ushl.sat"):
                value = self.intrinsic(name, ty, value, self.below(ty, ty.bits))
            elif name == "overflow":
                stem, pair = rng.choice("su") + rng.choice(["add", "sub", "mul"]), f"{{{ty}, {ty.of(1)}}}"
                both = self.call(f"llvm.{stem}.with.overflow.{ty.suffix}", pair, (ty, value),
                                 (ty, self.value(ty)))
                self.result(ty.of(1), self.emit(f"extractvalue {pair} {both}, 1"))
                value = self.emit(f"extractvalue {pair} {both}, 0")
            elif name in ("scmp", "ucmp"):
                order = ty.of(rng.choice([2, 8, 32]))
                self.result(order, self.call(f"llvm.{name}.{order.suffix}.{ty.suffix}", order,
                                             (ty, value), (ty, self.value(ty))))
            elif name == "freeze":
                value = self.emit(f"freeze {ty} {value}")
            elif name == "switch":
                if not ty.length and ty.bits > 1:
                    label = f"s{len(self.lines)}"
                    cases = " ".join(f"{ty} {it}, label %{label}.hit" for it in (0, -1))
                    self.lines.append(f"  switch {ty} {value}, label %{label} [{cases}]\n{label}.hit:")
                    self.result(Type("i8"), 77)
                    self.lines.append(f"  br label %{label}\n{label}:")
            else:
                value = self.intrinsic(name, ty, value, self.value(ty))
        self.result(ty, value)

    def floating(self):
        rng, ty = self.rng, self.pick(True)
        name = rng.choice("""fadd fsub fmul fdiv frem fneg fcmp fcmp fcmp select sqrt fabs copysign floor
            ceil trunc rint nearbyint round roundeven fma minnum maxnum minimum maximum minimumnum
            maximumnum is.fpclass is.fpclass powi ldexp tree""".split())
        value = self.value(ty)
        if name in ("fadd", "fsub", "fmul", "fdiv", "frem"):
            value = self.emit(f"{name} {ty} {value}, {self.value(ty)}")
        elif name == "tree":
            for _ in range(8 if ty.bits > 16 else 1):
                pair = [value, self.value(ty)]
                rng.shuffle(pair)
                value = self.emit(f"{rng.choice(['fadd', 'fsub', 'fdiv'])} {ty} {pair[0]}, {pair[1]}")
        elif name == "fneg":
            value = self.emit(f"fneg {ty} {value}")
        elif name in ("fcmp", "select"):
            other = self.value(ty)
            test = self.emit(f"fcmp {rng.choice(FLOAT_TESTS)} {ty} {value}, {other}")
            self.result(ty.of(1), test)
            value = self.emit(f"select {ty.of(1)} {test}, {ty} {value}, {ty} {other}")
        elif name == "is.fpclass":
            classes = ("i32", rng.getrandbits(10))
            self.result(ty.of(1), self.call(f"llvm.{name}.{ty.suffix}", ty.of(1), (ty, value), classes))
        elif name == "powi":
            exponent = ("i32", self.below(Type("i32"), 4) if ty.bits > 16 else 2)
            value = self.call(f"llvm.powi.{ty.suffix}.i32", ty, (ty, value), exponent)
        elif name == "ldexp":
            exponent = (ty.of(32), self.below(ty.of(32), 40))
            value = self.call(f"llvm.ldexp.{ty.suffix}.{ty.of(32).suffix}", ty, (ty, value), exponent)
        elif name == "fma":
            if ty.scalar != "bfloat":
                value = self.intrinsic(name, ty, value, self.value(ty), self.value(ty))
        elif name.startswith(("min", "max", "copysign")):
            value = self.intrinsic(name, ty, value, self.value(ty))
            if name in ("minnum", "maxnum"):
                # Either zero may come of two.
                value = self.emit(f"fadd {ty} {value}, zeroinitializer")
        else:
            value = self.intrinsic(name, ty, value)
        self.result(ty, value)

    def cast(self):
        rng, source = self.rng, self.pick()
        ty = source.of(self.pick(is_vector=(source.length or 0) > 4 or None).scalar)
        if ty.total > 8 * SLOT // 2:
            ty = source.of(32)
        value = self.value(source)
        if source.is_float and not ty.is_float:
            name = rng.choice(["fptosi", "fptoui"])
            if rng.random() < 0.4 and ty.bits <= 128:
                name = f"llvm.{name}.sat.{ty.suffix}.{source.suffix}"
                return self.result(ty, self.call(name, ty, (source, value)))
            wide = source.of("fp128" if source.bits > 64 else "double")
            exact = value if wide.bits == source.bits else self.emit(f"fpext {source} {value} to {wide}")
            size = self.intrinsic("fabs", wide, exact) if name == "fptosi" else exact
            power = ty.bits - (name == "fptosi")
            limit = f"0xL{0:016X}{16383 + power << 48:016X}" if wide.bits == 128 else f"0x{1023 + power << 52:016X}"
            tests = [self.emit(f"fcmp olt {wide} {size}, {wide.splat(limit)}"),
                     self.emit(f"fcmp oge {wide} {size}, zeroinitializer")]
            fits = self.emit(f"and {source.of(1)} {tests[0]}, {tests[1]}")
            value = self.emit(f"select {source.of(1)} {fits}, {source} {value}, {source} zeroinitializer")
        elif ty.is_float and not source.is_float:
            name = rng.choice(["sitofp", "uitofp"])
            # LLVM rounds twice on the way to bfloat, and is only reliable to double past 128 bits.
            if ty.scalar == "bfloat" and source.bits > 24 or source.bits > 128:
                ty = ty.of("double")
        elif ty.bits == source.bits:
            return self.result(source, value)
        elif ty.is_float:
            name = "fpext" if ty.bits > source.bits else "fptrunc"
            if ty.scalar == "bfloat" and source.bits > 32:
                ty = ty.of("half")
        else:
            name = rng.choice(["zext", "sext"]) if ty.bits > source.bits else "trunc"
        self.result(ty, self.emit(f"{name} {source} {value} to {ty}"))

    def shuffle_mask(self, length, count):
        rng = self.rng
        start, step, group = rng.randrange(2 * length), rng.choice([0, 1, 1, 2, -1]), rng.choice([1, 2, 4])
        pattern = rng.choice([
            lambda at: rng.randrange(2 * length),
            lambda at: rng.randrange(length),
            lambda at: start + at * step,
            lambda at: at * 2 + start % 2,
            lambda at: at + length * rng.getrandbits(1),
            lambda at: at // 2 + at % 2 * length + start % 2 * length // 2,
            lambda at: at ^ start,
            lambda at: at // 2,
            lambda at: (at // group * 5 + start) * group + at % group,
        ])
        return [pattern(at) % (2 * length) for at in range(count)]

    def lanes(self):
        rng, ty = self.rng, self.pick(is_vector=True)
        lane, value, choice = Type(ty.scalar), self.value(ty), rng.random()
        if choice < 0.6:
            result = Type(ty.scalar, rng.choice([ty.length, ty.length, rng.choice(LENGTHS[:11])]))
            mask = ", ".join(f"i32 {it}" for it in self.shuffle_mask(ty.length, result.length))
            operands = f"{ty} {value}, {ty} {self.value(ty)}, {result.of(32)} <{mask}>"
            self.result(result, self.emit(f"shufflevector {operands}"))
        elif choice < 0.7:
            index = self.below(Type("i32"), ty.length)
            self.result(lane, self.emit(f"extractelement {ty} {value}, i32 {index}"))
        elif choice < 0.85:
            operands = f"{lane} {self.value(lane)}, i32 {self.below(Type('i32'), ty.length)}"
            self.result(ty, self.emit(f"insertelement {ty} {value}, {operands}"))
        else:
            value = "poison" if ty.length <= 16 and rng.random() < 0.5 else "zeroinitializer"
            count = ty.length if value == "poison" else rng.randint(1, min(ty.length, 8))
            for index in rng.sample(range(ty.length), count):
                value = self.emit(f"insertelement {ty} {value}, {lane} {self.value(lane)}, i32 {index}")
            self.result(ty, value)

    def reinterpret(self):
        source = self.pick()
        scalars = [it for it in ["i1", "i3", "i8", "i16", "i24", "i32", "i64", "i128", "half", "double"]
                   if source.total % Type(it).bits == 0 and source.total // Type(it).bits <= 128]
        options = [Type(it, source.total // Type(it).bits) for it in scalars] + [Type(f"i{source.total}")]
        options += [Type(it) for it in ("half", "bfloat", "fp128") if FLOATS[it] == source.total]
        # LLVM spreads bits wrongly over some numbers of lanes that are no power of two.
        ty = self.rng.choice([it for it in options if it.bits > 1 or it.total < 8 or it.total.bit_count() == 1])
        value = self.value(source)
        value = self.without_nan(source, value) if source.is_float else value
        self.result(ty, self.emit(f"bitcast {source} {value} to {ty}"))

    def reduction(self):
        ty = self.pick(is_vector=True)
        ty = ty.of("float") if ty.is_float and ty.bits == 16 else ty
        names = "fadd fmul fmaximum fminimum" if ty.is_float else "add mul and or xor smax smin umax umin"
        name, lane = self.rng.choice(names.split()), Type(ty.scalar)
        start = [(lane, self.value(lane))] if name in ("fadd", "fmul") else []
        self.result(lane, self.call(f"llvm.vector.reduce.{name}.{ty.suffix}", lane, *start,
                                    (ty, self.value(ty))))

    def aggregate(self):
        rng = self.rng
        fields = [self.pick(is_vector=rng.random() < 0.2) for _ in range(rng.randint(1, 5))]
        fields = [it if it.total <= 512 else Type("i32") for it in fields]
        inner = "{" + ", ".join(map(str, fields)) + "}"
        ty, path = rng.choice([(inner, ""), (f"{{i8, [1 x {inner}]}}", "1, 0, ")])
        value = "zeroinitializer"
        for index, field in enumerate(fields):
            value = self.emit(f"insertvalue {ty} {value}, {field} {self.value(field)}, {path}{index}")
        for _ in range(4):
            value = self.travel(ty, value)
        value = self.emit(f"select i1 {self.value(Type('i1'))}, {ty} {value}, {ty} zeroinitializer")
        for index, field in enumerate(fields):
            self.result(field, self.emit(f"extractvalue {ty} {value}, {path}{index}"))

    def atomic(self):
        rng = self.rng
        ty = Type(rng.choice(["i8", "i16", "i32", "i64", "i128", "half", "float", "double"]))
        names = "xchg fadd fsub fmaximum fminimum" if ty.is_float else """xchg add sub and nand or xor max
            min umax umin uinc_wrap udec_wrap usub_cond usub_sat cmpxchg cmpxchg"""
        name, align = rng.choice(names.split()), f"seq_cst, align {ty.bits // 8}"
        self.lines.append(f"  store atomic {ty} {self.value(ty)}, ptr %shared {align}")
        if name == "cmpxchg":
            operands = f"{ty} {self.value(ty)}, {ty} {self.value(ty)}"
            pair = self.emit(f"cmpxchg ptr %shared, {operands} seq_cst {align}")
            self.result(Type("i1"), self.emit(f"extractvalue {{{ty}, i1}} {pair}, 1"))
            old = self.emit(f"extractvalue {{{ty}, i1}} {pair}, 0")
        else:
            old = self.emit(f"atomicrmw {name} ptr %shared, {ty} {self.value(ty)} {align}")
        if rng.random() < 0.7:
            self.result(ty, old)
        self.result(ty, self.emit(f"load atomic {ty}, ptr %shared {align}"))

    def masked(self):
        rng = self.rng
        ty = Type(rng.choice(["i8", "i32", "i64", "i128"]), rng.choice([2, 3, 4, 8]))
        mask, value, pointers = (ty.of(1), self.value(ty.of(1))), (ty, self.value(ty)), ty.of("ptr")
        name = rng.choice(["load", "store", "gather", "scatter", "expandload", "compressstore"])
        reads = name in ("load", "gather", "expandload")
        place = ("ptr", "%in" if reads else "%out")
        if name in ("gather", "scatter"):
            indices = f"{ty.of(16)} {self.below(ty.of(16), 50)}"
            element = f"{{i8, [3 x {ty.scalar}]}}"
            place = (pointers, self.emit(f"getelementptr {element}, ptr {place[1]}, {indices}, i32 1, i8 2"))
        tail = {"load": ".p0", "store": ".p0", "gather": "." + pointers.suffix, "scatter": "." + pointers.suffix}
        name = f"llvm.masked.{name}.{ty.suffix}{tail.get(name, '')}"
        if reads:
            self.result(ty, self.call(name, ty, place, mask, value))
        else:
            self.call(name, "void", value, place, mask)

    def text(self):
        head = (f"define void @case{self.number}(ptr %in, ptr %out, ptr %shared, i1 %always) {{\n"
                "  %slot = alloca [2048 x i8], align 16")
        return "\n".join([head, *self.lines, "  ret void\n}"])


def run(*command):
    return subprocess.run([str(it) for it in command], capture_output=True, text=True, timeout=600)


def compare(cases, options, folder):
    """The numbers of the cases whose results differ, or else why nothing could be compared."""
    table = ", ".join(f"ptr @case{it.number}" for it in cases)
    (folder / "cases.ll").write_text("\n".join([
        *(it.text() for it in cases), *sorted(set().union(*(it.declarations for it in cases))),
        f"@cases = global [{len(cases) + 1} x ptr] [{table}, ptr null]"]))
    (folder / "callees.ll").write_text("\n".join(line for it in cases for line in it.callees))
    flags = ["-relocation-model=pic", "-filetype=obj", f"-mattr={options.features}"]
    sheaf = [options.sheaf, "llc", options.level, "--check-allocation"]
    for name, compiler in (("llc", [options.llc, "-O1"]), ("sheaf", sheaf)):
        if name == "sheaf" and options.passes:
            path = folder / "cases.ll"
            done = run(options.sheaf, "opt", "-S", "-verify-each", f"-passes={options.passes}", path, "-o", path)
            if done.returncode:
                return f"sheaf opt: {done.stderr.strip()[:300]}"
        for part in ("cases", "callees"):
            done = run(*compiler, *flags, folder / f"{part}.ll", "-o", folder / f"{part}.{name}.o")
            if done.returncode:
                return f"{name}: {done.stderr.strip()[:300]}"
    outputs = []
    for first, second in (("llc", "llc"), ("sheaf", "llc"), ("llc", "sheaf")):
        objects = [folder / "main.o", folder / f"cases.{first}.o", folder / f"callees.{second}.o"]
        done = run("cc", *objects, "-lm", "-latomic", "-o", folder / "program")
        done = done if done.returncode else run(folder / "program")
        if done.returncode:
            blamed = "sheaf" if outputs else "llc"
            return f"{blamed}: status {done.returncode} {done.stderr.strip()[:300]}"
        outputs.append(done.stdout.split())
    return [case.number for case, *hashes in zip(cases, *outputs) if len(set(hashes)) > 1]


def check(cases, options, folder):
    """Prints each failure and counts them. A case that llc cannot compile is left out."""
    outcome = compare(cases, options, folder)
    if isinstance(outcome, list):
        failures = [(it, "results differ") for it in cases if it.number in outcome]
    elif len(cases) > 1:
        middle = len(cases) // 2
        return check(cases[:middle], options, folder) + check(cases[middle:], options, folder)
    else:
        failures = [] if outcome.startswith("llc") else [(cases[0], outcome)]
    for case, why in failures:
        print(f"; case {case.number}: {why}\n{case.text()}", flush=True)
    return len(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheaf")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--first", type=int, default=0, help="the number, and seed, of the first case")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--features", default="+sse2")
    parser.add_argument("--level", default="-O2")
    parser.add_argument("--passes", help="a pipeline for Sheaf to run first")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder to leave the files in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or pathlib.Path(temporary)
        driver = pathlib.Path(__file__).with_name("operations.c")
        subprocess.run(["cc", "-O1", "-c", driver, "-o", folder / "main.o"], check=True)
        numbers = range(options.first, options.first + options.count)
        cases = [Case(random.Random(number), number) for number in numbers]
        failures = sum(check(cases[at:at + 100], options, folder) for at in range(0, len(cases), 100))
    print(f"; {failures} of {len(cases)} cases failed with {options.features} {options.level}")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
