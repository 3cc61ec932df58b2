# SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#
# Asks kbuild how it would compile some objects, without compiling them. Every make of a build
# reads this first, through MAKEFILES, so the tree needs no change.

ifdef freeze_answers

# Here scripts/Makefile.build runs with -n. The pre-boot stub depends on vmlinux, and an object on
# objtool, and neither has been built.
.DEFAULT: ;

# In place of the compiler's rule, so that flags which are set for one object count too.
override rule_cc_o_c = $(file >>$(freeze_answers),$@ $(CC) $(c_flags))

else

freeze_objects_in = $(filter $(1)/%,$(freeze_objects))

# kbuild starts itself again in the output folder, by a rule for whatever target was asked for. A
# pattern gives way to that rule, and so is used only by the make that has the real targets.
freeze-flag%: prepare0
	@$(foreach folder,$(freeze_folders),$(MAKE) -sn $(build)=$(folder) \
		freeze_answers=freeze.flags $(call freeze_objects_in,$(folder)) >/dev/null &&) true

endif
