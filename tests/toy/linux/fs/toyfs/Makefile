obj-$(CONFIG_TOY_FS) += file.o
