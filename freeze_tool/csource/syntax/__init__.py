"""A syntax tree of one function, read without the preprocessor.

libclang sees one configuration, and only after a build has generated its headers. This parser
sees every `#if` arm of a bare source tree. In return it has to guess which names are types, and
raises `Unreadable` where a wrong guess would matter.

    if (n > 8)              Stmt("if", expression=Expr("binary", ">"), children=(
            return;             Stmt("jump", text="return"),))

Each parser extends the one before it: declarations, expressions, statements.
"""
