ACLOCAL_AMFLAGS = -I .aux

# Plugins and examples lie beside the library, which is how a moved prefix finds them.
plugindir = $(libdir)/heddle
exampledir = $(plugindir)/examples
machinedir = $(plugindir)/machines

AM_CFLAGS = $(HEDDLE_CFLAGS)
PLUGIN_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/plugin-api
AM_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/core/include
PLUGIN_LINK = -module -avoid-version -shared -shrext .so -export-symbols-regex '^heddle_plugin$$'

bin_PROGRAMS =
example_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
plugin_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE README.md autogen.sh docs

include plugin-api/build.am
include core/runtime/build.am
include core/runtime/config/build.am
include core/runtime/device/build.am
include core/runtime/dialect/build.am
include core/runtime/ranks/build.am
include core/runtime/scheduling/build.am
include core/cli/build.am
include plugins/common/build.am
include plugins/schedulers/build.am
include plugins/devices/build.am
include plugins/devices/ascend-sim/build.am
include plugins/profilers/build.am
include plugins/transports/mpi/build.am
include kernels/build.am
include examples/build.am
include core/python/build.am
include tests/build.am

# The manual keeps its layout, so that its links work. The prerequisite is for the hook below.
install-data-local: install-libLTLIBRARIES install-binPROGRAMS
	$(MKDIR_P) "$(DESTDIR)$(docdir)/docs"
	$(INSTALL_DATA) $(srcdir)/LICENSE $(srcdir)/README.md "$(DESTDIR)$(docdir)"
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.png "$(DESTDIR)$(docdir)/docs"

# Nothing needs libtool's .la files, and their absolute paths would mislead in a moved prefix.
install-data-hook:
	cd "$(DESTDIR)$(libdir)" && rm -f $(lib_LTLIBRARIES)
	cd "$(DESTDIR)$(plugindir)" && rm -f $(plugin_LTLIBRARIES)

# Without those, libtool does not know what to remove.
uninstall-local: $(lib_LTLIBRARIES)
	for library in $(lib_LTLIBRARIES); do . ./$$library; \
	  for name in $$library_names $$old_library; do rm -f "$(DESTDIR)$(libdir)/$$name"; done; done
	for plugin in $(plugin_LTLIBRARIES:.la=.so); do rm -f "$(DESTDIR)$(plugindir)/$$plugin"; done
	rm -f "$(DESTDIR)$(docdir)/LICENSE" "$(DESTDIR)$(docdir)/README.md"
	for page in $(srcdir)/docs/*.md $(srcdir)/docs/*.png; do rm -f "$(DESTDIR)$(docdir)/docs/$${page##*/}"; done

# Automake's rule fails if the folder has gone already. Naming it plainly would replace it.
UNINSTALL_EXAMPLES = uninstall-examplePROGRAMS
$(UNINSTALL_EXAMPLES): example-folder
.PHONY: example-folder
example-folder:
	test ! -d "$(DESTDIR)$(libdir)" || $(MKDIR_P) "$(DESTDIR)$(exampledir)"

# A folder stays if it has something else, such as another project's plugin.
uninstall-hook:
	for folder in "$(exampledir)" "$(machinedir)" "$(plugindir)" "$(pkgincludedir)" \
	    "$(pluginincludedir)" "$(sampledir)" "$(docdir)/docs" "$(docdir)/examples/plugins" \
	    "$(docdir)/examples/stencil" "$(docdir)/examples" "$(docdir)"; do \
	  rmdir "$(DESTDIR)$$folder" 2>/dev/null || :; done

# Automake leaves the folders that the build made.
PARTS = core examples kernels plugin-api plugins tests
distclean-local: clean-am distclean-compile distclean-generic
	rm -rf cache
	-find $(PARTS) -name .deps -prune -exec rm -rf {} +
	-find $(PARTS) -depth -type d -empty -delete

# Gives the build tree the installed layout, so that ./heddle works before `make install`.
all-local: $(plugin_LTLIBRARIES) $(example_PROGRAMS) plugin-api/heddle-plugin-uninstalled.pc
	$(AM_V_at)rm -rf .libs/heddle && $(MKDIR_P) .libs/heddle/examples
	$(AM_V_at)for plugin in $(plugin_LTLIBRARIES:.la=.so); do \
	  $(LN_S) "../$$plugin" .libs/heddle/ || exit; done
	$(AM_V_at)for example in $(example_PROGRAMS); do \
	  $(LN_S) "../../../$$example" .libs/heddle/examples/ || exit; done
	$(AM_V_at)$(LN_S) "$(abs_srcdir)/config/machines" .libs/heddle/
	$(AM_V_at)$(MKDIR_P) .libs/pkgconfig && cp plugin-api/heddle-plugin-uninstalled.pc .libs/pkgconfig/
