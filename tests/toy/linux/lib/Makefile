obj-$(CONFIG_TOY) += toy/
