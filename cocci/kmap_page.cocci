// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/// Find a page that is mapped for one memcpy() or memset(), which
/// memzero_page(), memset_page(), memcpy_to_page(), memcpy_from_page() or
/// memcpy_page() could do in one call.
///
//# These are candidates. The helpers assert that the range fits, which SmPL
//# cannot prove, so there is no patch mode. "freeze cleanup" runs the rewrite
//# mode and keeps the results that pass its guards.
//
// Confidence: Medium
// Options: --no-includes --include-headers
// Keywords: kmap, kmap_atomic, kmap_local_page

virtual report
virtual org
virtual context
virtual rewrite
virtual no_memzero

// ---- Candidates

@held depends on !rewrite@
identifier ptr;
identifier map = {kmap, kmap_atomic, kmap_local_page};
identifier op = {memcpy, memset};
expression page, address;
position p;
@@
  ptr = \(address \& <+... map@p(page) ...+>\)
  ... when != ptr
  op(..., <+... ptr ...+>, ...);
  ... when != ptr
  \(kunmap(page)\|kunmap_atomic(ptr)\|kunmap_local(ptr)\);

@script:python depends on report@
p << held.p;
@@
coccilib.report.print_report(p[0], "WARNING: mapped for one copy or fill; a page helper may do")

@script:python depends on org@
p << held.p;
@@
coccilib.org.print_todo(p[0], "mapped for one copy or fill; a page helper may do")

@direct depends on !rewrite@
identifier op = {memcpy, memset};
expression page;
position p;
@@
  op(..., <+... kmap@p(page) ...+>, ...);
  ...
  kunmap(page);

@script:python depends on report@
p << direct.p;
@@
coccilib.report.print_report(p[0], "WARNING: mapped for one copy or fill; a page helper may do")

@script:python depends on org@
p << direct.p;
@@
coccilib.org.print_todo(p[0], "mapped for one copy or fill; a page helper may do")

// Context mode, which is also what a run with no mode gives.
@depends on context || !(report || org || rewrite)@
identifier map;
position held.p;
@@
* map@p(...)

@depends on context || !(report || org || rewrite)@
position direct.p;
@@
* kmap@p(...)

// ---- Rewrite, step 1: move each mapping into its operation, as MAPPED(address).

// freeze plants this call in each function, to learn which ones were parsed.
@parsed depends on rewrite@
@@
- freeze_unparsed();

@no_temporary depends on rewrite disable all@
identifier op = {memcpy, memset};
expression page;
@@
  op(..., <+...
- kmap(page)
+ AT(page)
  ...+>, ...);
  ...
- kunmap(page);

@inlined depends on rewrite disable all@
identifier ptr;
identifier map = {kmap, kmap_atomic, kmap_local_page};
identifier op = {memcpy, memset};
expression page, address;
@@
  ptr = \(address \& <+... map(page) ...+>\)
  ... when != ptr
  op(..., <+...
- ptr
+ MAPPED(address)
  ...+>, ...);
  ... when != ptr
- \(kunmap(page)\|kunmap_atomic(ptr)\|kunmap_local(ptr)\);

@assignment depends on rewrite disable all@
identifier inlined.ptr;
expression inlined.address;
@@
- ptr = address;

// ---- Step 2: fold the pointer arithmetic into AT(page, offset).

@start depends on rewrite disable all@
type T;
identifier map;
expression page, offset;
@@
(
- MAPPED(\(map(page)\|(T)map(page)\))
+ AT(page)
|
- MAPPED(\(map(page)\|(T)map(page)\) + offset)
+ AT(page, offset)
)

@inner_cast depends on rewrite disable all@
type T;
expression list place;
@@
(
- (T)(AT(place))
+ AT(place)
|
- ((T)AT(place))
+ AT(place)
|
- (T)AT(place)
+ AT(place)
|
- (AT(place))
+ AT(place)
)

@first_term depends on rewrite disable all@
expression page, offset, term;
@@
(
- AT(page) + term
+ AT(page, term)
|
- AT(page, offset) + term
+ AT(page, offset + term)
|
- AT(page, offset) - term
+ AT(page, offset - term)
|
- &AT(page)[term]
+ AT(page, term)
)

@second_term depends on rewrite disable all@
expression page, offset, term;
@@
(
- AT(page) + term
+ AT(page, term)
|
- AT(page, offset) + term
+ AT(page, offset + term)
|
- AT(page, offset) - term
+ AT(page, offset - term)
)

@third_term depends on rewrite disable all@
expression page, offset, term;
@@
(
- AT(page) + term
+ AT(page, term)
|
- AT(page, offset) + term
+ AT(page, offset + term)
|
- AT(page, offset) - term
+ AT(page, offset - term)
)

@outer_cast depends on rewrite disable all@
type T;
expression list place;
@@
(
- (T)(AT(place))
+ AT(place)
|
- ((T)AT(place))
+ AT(place)
|
- (T)AT(place)
+ AT(place)
|
- (AT(place))
+ AT(place)
)

@no_term depends on rewrite disable all@
expression page;
@@
- AT(page)
+ AT(page, 0)

// ---- Step 3: choose the helper.

@zero depends on rewrite && !no_memzero disable all@
expression page, offset, length;
@@
- memset(AT(page, offset), \(0\|0x0\|0x00\|'\0'\), length)
+ memzero_page(page, offset, length)

@helper depends on rewrite disable all@
expression page, offset, source, source_offset, buffer, value, length;
@@
(
- memset(AT(page, offset), value, length)
+ memset_page(page, offset, value, length)
|
- memcpy(AT(page, offset), AT(source, source_offset), length)
+ memcpy_page(page, offset, source, source_offset, length)
|
- memcpy(AT(page, offset), buffer, length)
+ memcpy_to_page(page, offset, buffer, length)
|
- memcpy(buffer, AT(page, offset), length)
+ memcpy_from_page(buffer, page, offset, length)
)
