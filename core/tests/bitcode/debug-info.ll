; Every kind of debug-info node and record, with a different number in each field.
@g = global i32 0, !dbg !40

define void @f(i32 %x, ptr %p) !dbg !10 {
  #dbg_value(i32 %x, !20, !DIExpression(), !30)
  #dbg_value(i32 %y, !20, !DIExpression(), !30)
  #dbg_value(!DIArgList(i32 %x, i32 5), !20, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !30)
  #dbg_declare(ptr %p, !20, !DIExpression(), !30)
  #dbg_value(!{}, !20, !DIExpression(), !30)
  %y = add i32 %x, 1, !dbg !32
  #dbg_label(!54, !30)
  #dbg_value(i32 7, !20, !DIExpression(), !30)
  %slot = alloca i32, align 4, !DIAssignID !31
  #dbg_assign(i32 %y, !20, !DIExpression(), !31, ptr %slot, !DIExpression(), !30)
  ret void, !dbg !32
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!n = !{!41,!42,!43,!44,!45,!46,!47,!48,!49,!50,!51,!52,!53,!54,!55,!56,!57,!58,!59,!60,!61,!62,!63,!64,!65}
!0 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_C, sourceLanguageVersion: 1011, file: !1, producer: "p", isOptimized: true, runtimeVersion: 77, emissionKind: FullDebug, dwoId: 99, nameTableKind: None, sysroot: "sr", sdk: "sdk")
!1 = !DIFile(filename: "f", directory: "d", checksumkind: CSK_MD5, checksum: "00000000000000000000000000000000", source: "src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!10 = distinct !DISubprogram(name: "f", file: !1, line: 101, type: !11, scopeLine: 102, virtualIndex: 103, thisAdjustment: -104, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, targetFuncName: "tf", keyInstructions: true)
!11 = !DISubroutineType(cc: DW_CC_normal, types: !{})
!20 = !DILocalVariable(name: "x", arg: 3, scope: !10, file: !1, line: 105, flags: DIFlagArtificial, align: 64)
!30 = !DILocation(line: 106, column: 107, scope: !10, atomGroup: 108, atomRank: 2)
!31 = distinct !DIAssignID()
!32 = !DILocation(line: 141, column: 142, scope: !10, isImplicitCode: true, atomGroup: 143, atomRank: 1)
!39 = distinct !DIGlobalVariable(name: "g", scope: !0, file: !1, line: 109, type: !41, isLocal: true, align: 128)
!40 = !DIGlobalVariableExpression(var: !39, expr: !DIExpression())
!41 = !DIBasicType(name: "int", size: 32, align: 16, dataSize: 17, encoding: DW_ATE_signed, num_extra_inhabitants: 111, flags: DIFlagBigEndian)
!42 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !41, line: 112, size: 113, align: 114, offset: 115, dwarfAddressSpace: 116)
!43 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !41, ptrAuthKey: 3, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 256, ptrAuthIsaPointer: false, ptrAuthAuthenticatesNullValues: true)
!44 = !DICompositeType(tag: DW_TAG_array_type, baseType: !41, line: 117, size: 118, align: 119, offset: 120, num_extra_inhabitants: 121, flags: DIFlagPrototyped, runtimeLang: DW_LANG_C99, rank: 5, specification: !41, bitStride: i32 5, identifier: "id")
!45 = !DIEnumerator(name: "e", value: -5)
!46 = !DIEnumerator(name: "e", value: 36893488147419103232, isUnsigned: true)
!47 = !DISubrange(count: 5, lowerBound: -1)
!48 = !DIGenericSubrange(count: 5, lowerBound: -1, stride: 4)
!49 = !DITemplateTypeParameter(name: "T", type: !41, defaulted: true)
!50 = !DITemplateValueParameter(name: "T", type: !41, defaulted: true, value: i32 5)
!51 = !DINamespace(name: "n", scope: !1, exportSymbols: true)
!52 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "n", scope: !0, entity: !51, file: !1, line: 122)
!53 = !DILabel(scope: !10, name: "l", file: !1, line: 123, column: 124, isArtificial: true, coroSuspendIdx: 125)
!54 = !DILabel(scope: !10, name: "l", file: !1, line: 123)
!55 = !DIMacro(type: DW_MACINFO_define, line: 126, name: "n", value: "l")
!56 = !DIMacroFile(line: 127, file: !1, nodes: !{!55})
!57 = !DIModule(scope: !0, name: "n", configMacros: "l", includePath: "e", apinotes: "T", file: !1, line: 128, isDecl: true)
!58 = !DICommonBlock(scope: !10, declaration: !39, name: "n", file: !1, line: 129)
!59 = !DIStringType(name: "n", stringLength: !20, stringLengthExpression: !DIExpression(), size: 130, align: 131, encoding: DW_ATE_signed)
!60 = !DISubrangeType(name: "n", scope: !0, file: !1, line: 132, size: 133, align: 134, flags: DIFlagPrototyped, baseType: !41, lowerBound: i32 1, upperBound: i32 2, stride: i32 3, bias: i32 4)
!61 = !DIFixedPointType(name: "n", size: 135, align: 136, encoding: DW_ATE_signed_fixed, flags: DIFlagPrototyped, kind: Rational, numerator: -137, denominator: -138)
!62 = !DIObjCProperty(name: "n", file: !1, line: 139, setter: "l", getter: "e", attributes: 140, type: !41)
!63 = !GenericDINode(tag: DW_TAG_member, header: "n", operands: {!41, null})
!64 = !DICompositeType(tag: DW_TAG_enumeration_type, enumKind: DW_APPLE_ENUM_KIND_Open)
!65 = !DIFixedPointType(name: "n", size: 135, encoding: DW_ATE_signed_fixed, kind: Binary, factor: -4)
