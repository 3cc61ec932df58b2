"""Replace a map, one copy or fill, and an unmap with the kernel's helper for just that.

    p = kmap_atomic(page);
    memset(p + off, 0, PAGE_SIZE - off);    ->    memzero_page(page, off, PAGE_SIZE - off);
    kunmap_atomic(p);

Coccinelle proposes the call, and it is taken only if the function shows that nothing changes.

    parser      reads a function as it is written, into `nodes`
    sites       finds each mapping, its operation and its unmap
    spatch      asks Coccinelle for the new call
    guards      checks that nothing else depends on the three statements
    bounds      proves that the range fits, with `values` and `arithmetic`
    plan        puts those verdicts together
    run         puts the calls into the file

Those ask `context`, `typeinfo` and `headers` what a name means. A check that is in doubt raises
`Leave`, whose message the user sees.
"""
