add_executable(oddsfit_command arguments.c commands.c flags.c help.c main.c progress.c)
if(NOT ODDSFIT_SANITIZE) # it would run before the sanitizers' own initialization
  target_sources(oddsfit_command PRIVATE startup.c)
endif()
target_link_libraries(oddsfit_command PRIVATE oddsfit_static)
set_target_properties(oddsfit_command PROPERTIES OUTPUT_NAME oddsfit
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  install(TARGETS oddsfit_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()
install(TARGETS oddsfit_command)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT oddsfit.1 DEPENDS oddsfit_command make-manual VERBATIM
                     COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:oddsfit_command> oddsfit.1)
  add_custom_target(manual ALL DEPENDS oddsfit.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/oddsfit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
