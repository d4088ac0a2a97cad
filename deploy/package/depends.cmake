# CPack reads this once the program is built. A build on Debian 12 needs glibc 2.34; one on a later release, more.
execute_process(COMMAND readelf --version-info ${CPACK_BERTH_PROGRAM} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "GLIBC_[0-9.]+" versions "${symbols}")
list(SORT versions COMPARE NATURAL)
list(POP_BACK versions newest)
string(REPLACE GLIBC_ "" newest ${newest})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${newest})")
