# Builds the Heddle @KIND@ "@NAME@". It needs only the headers of `pkg-config heddle-plugin`.
PLUGIN = heddle-@KIND@-@NAME@.so
CFLAGS ?= -O2 -g -Wall -Wextra
HEDDLE ?= heddle
PKG_CONFIG ?= pkg-config

# Where the Heddle that wrote this file keeps heddle-plugin.pc. PKG_CONFIG_PATH comes first.
PC_FOLDER = @PC_FOLDER@
heddle_plugin = $(shell PKG_CONFIG_PATH="$$PKG_CONFIG_PATH":$(PC_FOLDER) $(PKG_CONFIG) $(1) heddle-plugin)

$(PLUGIN): @NAME@.c
	$(CC) -shared -fPIC -pthread -fvisibility=hidden $(call heddle_plugin,--cflags) \
	    $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

check: $(PLUGIN)
	$(HEDDLE) check ./$(PLUGIN)

install: $(PLUGIN)
	set -- $(call heddle_plugin,--variable=plugindir) && test -n "$$1" && \
	    install -d "$(DESTDIR)$$*" && install $(PLUGIN) "$(DESTDIR)$$*"

clean:
	rm -f $(PLUGIN)

.PHONY: check install clean
