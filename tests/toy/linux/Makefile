VERSION = 9
PATCHLEVEL = 0
SUBLEVEL = 0

include $(dir $(lastword $(MAKEFILE_LIST)))scripts/Makefile.top
