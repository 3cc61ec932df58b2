"""A recipe is all that the engine knows of one library, as one frozen object.

    rules/NAME/*.toml              the library's rules        schema.py, load.py
    rules/linux/*.toml             Linux's, for every library
    rules/NAME/commands/*.toml     what only check, verify or bench needs
    templates/NAME/, templates/linux/                         places.py
    freeze_tool/libraries/NAME/    what cannot be data, if anything

`load.load_recipe(path, library)` makes a `schema.Recipe`. A command
calls `cli.options.add_recipe` and `open_recipe`; `add_upstream` and `open_upstream` include them.

    recipe.select, recipe.module ...        the rules of one table, Linux's first
    recipe.name                             for messages, file names and JSON keys
    recipe.subject("Import upstream v1")    with the library's prefix
    recipe.link("commit", hash)             or "release" and a tag; "" if there is none
    recipe.template("kernel/mem.h")         its text; `template_path` gives the file
    recipe.owns(path)                       is this kernel path the library's own?
    module.takes(path)                      is this file the module's?
    recipe.places.part("bench")             a command's data file, or an error that names it
    kernel.callers.find_callers(tree, recipe)
    libraries.replace_old_copy(tree, recipe, release_files, progress, formatting=True)
"""
