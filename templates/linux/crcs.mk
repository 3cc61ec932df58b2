# SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#
# Asks kbuild for the CRCs of what some sources export, without compiling them. Every make of a
# build reads this first, through MAKEFILES, so the tree needs no change.

ifdef freeze_in_folder

# Here scripts/Makefile.build is running. This is the command that it runs after it has compiled a
# file that exports something. It finds a file's own flags by the target's stem.
$(obj)/%.crcs: $(obj)/%.c FORCE
	@mkdir -p $(@D)
	@$(or $(cmd_gensymtypes_c),$(error this kbuild has no cmd_gensymtypes_c)) >$@

else

# kbuild starts itself again in the output folder, by a rule for whatever target was asked for. A
# pattern gives way to that rule, and so is used only by the make that has the real targets.
freeze-crc%: prepare0
	@$(MAKE) $(build)=$(freeze_folder) need-builtin=1 need-modorder=1 \
		freeze_in_folder=1 $(freeze_targets)

endif
