# SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#
# Asks kbuild what it would compile, and how, without compiling it. Every make of a build reads
# this first, through MAKEFILES, so the tree needs no change. These variables are the question:
#
#   freeze_library   the folder whose objects are all wanted
#   freeze_objects   other objects, which are wanted if a Makefile lists them
#   freeze_folders   the folders on the way down to those, and freeze_tops the uppermost ones
#   freeze_stubs     objects that are wanted although no list of the usual kind has them
#
# Each line of the answer is `listed OBJECT`, or `command OBJECT SOURCE MODULE COMPILER FLAGS...`.

# Some trees give no rule for an object until objtool has been built, unless that is skipped.
freeze_ask = -sn freeze_answers=freeze.flags SKIP_STACK_VALIDATION=1 need-builtin=1 need-modorder=1

ifdef freeze_answers

# Here scripts/Makefile.build runs with -n. The pre-boot stub depends on vmlinux, and an object on
# objtool, and neither has been built.
.DEFAULT: ;

# In place of the compiler's rule, so that flags which are set for one object count too.
override rule_cc_o_c = $(file >>$(freeze_answers),command $@ $< $(modname) $(CC) $(c_flags))

freeze_listed = $(filter %.o,$(real-obj-y) $(real-obj-m) $(lib-y))
freeze_wanted = $(filter $(freeze_library)/% $(freeze_objects),$(freeze_listed))
freeze_below = $(filter $(freeze_library)/% $(freeze_folders),$(subdir-ym))

# A recipe is expanded late, when kbuild has read the folder's Makefile and worked out its lists.
# Going down folder by folder, as a build does, hands on each subdir-ccflags-y.
freeze-folder:
	$(foreach object,$(freeze_wanted),$(file >>$(freeze_answers),listed $(object)))
	$(if $(freeze_wanted),$(MAKE) $(build)=$(obj) $(freeze_wanted))
	$(foreach folder,$(freeze_below),$(MAKE) $(build)=$(folder) freeze-folder &&) true

else

# kbuild starts itself again in the output folder, by a rule for whatever target was asked for. A
# pattern gives way to that rule, and so is used only by the make that has the real targets.
freeze-flag%: prepare0
	@$(foreach top,$(freeze_tops),$(MAKE) $(freeze_ask) $(build)=$(top) freeze-folder >/dev/null &&) true
	@$(foreach stub,$(freeze_stubs),$(MAKE) $(freeze_ask) $(build)=$(patsubst %/,%,$(dir $(stub))) $(stub) >/dev/null &&) true

endif
