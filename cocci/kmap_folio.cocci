// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-3-Clause
/// Find a folio that is mapped for one memcpy(), which memcpy_to_folio() or
/// memcpy_from_folio() could do in one call.
///
//# These are candidates. The helpers assert that the range fits, which SmPL
//# cannot prove, so there is no patch mode. "freeze cleanup" runs the rewrite
//# mode and keeps the results that pass its guards.
//
// Confidence: Medium
// Options: --no-includes --include-headers
// Keywords: kmap_local_folio

virtual report
virtual org
virtual context
virtual rewrite

// ---- Candidates

@held depends on !rewrite@
identifier ptr;
expression address;
position p;
@@
  ptr = \(address \& <+... kmap_local_folio@p(...) ...+>\)
  ... when != ptr
  memcpy(..., <+... ptr ...+>, ...);
  ... when != ptr
  kunmap_local(ptr);

@script:python depends on report@
p << held.p;
@@
coccilib.report.print_report(p[0], "WARNING: mapped for one copy; a folio helper may do")

@script:python depends on org@
p << held.p;
@@
coccilib.org.print_todo(p[0], "mapped for one copy; a folio helper may do")

// Context mode, which is also what a run with no mode gives.
@depends on context || !(report || org || rewrite)@
identifier map;
position held.p;
@@
* map@p(...)

// ---- Rewrite, step 1: move each mapping into its copy, as MAPPED(address).

// freeze plants this call in each function, to learn which ones were parsed.
@parsed depends on rewrite@
@@
- freeze_unparsed();

@inlined depends on rewrite disable all@
identifier ptr;
expression address;
@@
  ptr = \(address \& <+... kmap_local_folio(...) ...+>\)
  ... when != ptr
  memcpy(..., <+...
- ptr
+ MAPPED(address)
  ...+>, ...);
  ... when != ptr
- kunmap_local(ptr);

@assignment depends on rewrite disable all@
identifier inlined.ptr;
expression inlined.address;
@@
- ptr = address;

// ---- Step 2: fold the pointer arithmetic into AT(folio, offset).

@start depends on rewrite disable all@
type T;
expression folio, offset, term;
@@
(
- MAPPED(\(kmap_local_folio(folio, 0)\|(T)kmap_local_folio(folio, 0)\))
+ AT(folio)
|
- MAPPED(\(kmap_local_folio(folio, offset)\|(T)kmap_local_folio(folio, offset)\))
+ AT(folio, offset)
|
- MAPPED(kmap_local_folio(folio, 0) + term)
+ AT(folio, term)
|
- MAPPED(kmap_local_folio(folio, offset) + term)
+ AT(folio, offset + term)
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
expression folio, offset, term;
@@
(
- AT(folio) + term
+ AT(folio, term)
|
- AT(folio, offset) + term
+ AT(folio, offset + term)
|
- AT(folio, offset) - term
+ AT(folio, offset - term)
|
- &AT(folio)[term]
+ AT(folio, term)
)

@second_term depends on rewrite disable all@
expression folio, offset, term;
@@
(
- AT(folio) + term
+ AT(folio, term)
|
- AT(folio, offset) + term
+ AT(folio, offset + term)
|
- AT(folio, offset) - term
+ AT(folio, offset - term)
)

@third_term depends on rewrite disable all@
expression folio, offset, term;
@@
(
- AT(folio) + term
+ AT(folio, term)
|
- AT(folio, offset) + term
+ AT(folio, offset + term)
|
- AT(folio, offset) - term
+ AT(folio, offset - term)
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
expression folio;
@@
- AT(folio)
+ AT(folio, 0)

// ---- Step 3: choose the helper.

@helper depends on rewrite disable all@
expression folio, offset, buffer, length;
@@
(
- memcpy(AT(folio, offset), buffer, length)
+ memcpy_to_folio(folio, offset, buffer, length)
|
- memcpy(buffer, AT(folio, offset), length)
+ memcpy_from_folio(buffer, folio, offset, length)
)
