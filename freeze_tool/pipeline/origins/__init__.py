"""Where each line of an update's result came from.

The stage that writes a line names its origin, and the later stages only carry it along:

    int f(int n)                 UpstreamLine("lib/f.c", 10)
    {                            UpstreamLine("lib/f.c", 11)
        if (!n) return 0;        the LocalChange that was kept
        return xxh64(n);         UpstreamLine("lib/f.c", 12, rules=("xxhash",))
    }                            UpstreamLine("lib/f.c", 13)
    EXPORT_SYMBOL_GPL(f);        the Adaptation that exported it

`Update.origins` holds them. The review's labels and links, and findings in upstream's terms, are
views of it. A file is worked out when it is first asked for, so an import does not pay for this.
"""
