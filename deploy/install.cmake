# What `cmake --install` installs, and the two Debian packages that CPack makes of it.
set(deploy ${CMAKE_CURRENT_LIST_DIR})

function(install_program program component package)
  install(TARGETS ${program} COMPONENT ${component})
  # Some compilers have each program look for libraries in their own folder, which a user may own.
  install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\")"
          COMPONENT ${component})
  install(FILES ${deploy}/completion/tracewell.bash RENAME ${program}
          DESTINATION share/bash-completion/completions COMPONENT ${component})
  install(FILES LICENSE RENAME copyright DESTINATION share/doc/${package} COMPONENT ${component})
  if(NOT CMAKE_CROSSCOMPILING)
    install(CODE "execute_process(COMMAND ${deploy}/make-manual $<TARGET_FILE:${program}>
                    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share/man/man1\" ${ARGN}
                    COMMAND_ERROR_IS_FATAL ANY)" COMPONENT ${component})
  endif()
endfunction()

# Only a package puts it in /etc, because only a package manager spares an operator's changes.
function(install_config file component package)
  install(FILES ${deploy}/config/${file} DESTINATION share/doc/${package} COMPONENT ${component})
  install(CODE "if(\"\$ENV{DESTDIR}\" MATCHES _CPack_Packages)
                  file(INSTALL ${deploy}/config/${file} DESTINATION /etc/tracewell)
                endif()" COMPONENT ${component})
endfunction()

install_program(tracewell client tracewell --commands)
install_config(agent.conf client tracewell)
install(FILES ${deploy}/systemd/tracewell-agent.service ${deploy}/systemd/tracewell-relay.service
        DESTINATION lib/systemd/system COMPONENT client)
install(FILES ${deploy}/completion/tracewell.zsh RENAME _tracewell
        DESTINATION share/zsh/vendor-completions COMPONENT client)
install(DIRECTORY docs/ DESTINATION share/doc/tracewell/manual COMPONENT client)

if(TRACEWELL_SERVER)
  install_program(tracewelld server tracewell-server)
  install_config(server.conf server tracewell-server)
  install(FILES ${deploy}/config/alerts.yml DESTINATION share/doc/tracewell-server COMPONENT server)
  install(FILES ${deploy}/systemd/tracewelld.service DESTINATION lib/systemd/system COMPONENT server)
  install(FILES ${deploy}/systemd/sysusers.conf RENAME tracewell.conf DESTINATION lib/sysusers.d
          COMPONENT server)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Tracewell project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Linux trace collection over TLS")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME tracewell)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The command line, the agent and the relay.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS "ca-certificates, linux-perf")
file(GLOB CPACK_DEBIAN_CLIENT_PACKAGE_CONTROL_EXTRA ${deploy}/debian/client/*)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME tracewell-server)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The server, which stores traces and answers queries.")
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd-sysusers")
file(GLOB CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA ${deploy}/debian/server/*)
include(CPack)
