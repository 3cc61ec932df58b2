"""Run real kbuild on a scratch copy of a kernel tree.

    compile_files(tree.overlaid(changes), ["fs/btrfs/inode.c"], "i386")   # .ok .errors .warnings

    with View(TreeSnapshot.of(tree), "bisect", keep_output=True).holding(changes) as folder:
        ...  # run anything in `folder`

`Builder` is the general form: any options, any make targets.
"""
