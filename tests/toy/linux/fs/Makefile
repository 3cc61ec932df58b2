obj-$(CONFIG_TOY_FS) += toyfs/
