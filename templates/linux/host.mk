# SPDX-License-Identifier: GPL-2.0+ OR BSD-3-Clause
#
# Builds every host program of the folder freeze_folder. Every make of the build reads this first,
# through MAKEFILES. freeze_options are the options that the folder's Makefile asks about.

ifdef freeze_inside

# A recipe is expanded late, when kbuild has read the folder's Makefile and worked out its lists.
freeze-programs:
	@$(MAKE) -k $(build)=$(obj) $(host-csingle) $(host-cmulti)

else

# kbuild starts itself again in the output folder, by a rule for whatever target was asked for. A
# pattern gives way to that rule, and so is used only by the make that has the real targets.
freeze-hos%: prepare0
	@$(MAKE) $(build)=$(freeze_folder) freeze_inside=1 $(freeze_options:%=CONFIG_%=y) freeze-programs

endif
