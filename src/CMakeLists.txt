# Each folder is a library. scripts/check_layers.py holds each to including only the folders before it.
function(berth_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(berth_${name} STATIC ${sources})
  target_include_directories(berth_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(berth_${name} ${ARGN})
endfunction()

berth_layer(base PUBLIC tl::expected Threads::Threads PRIVATE ${NGHTTP2_LIBRARY} ${CMAKE_DL_LIBS})
berth_layer(document PUBLIC berth_base PRIVATE Boost::json ${LIBYAML_LIBRARY})
berth_layer(model PUBLIC berth_base)
berth_layer(engine PUBLIC berth_model)
berth_layer(manifest PUBLIC berth_document berth_model)
berth_layer(pipeline PUBLIC berth_manifest)
berth_layer(query PUBLIC berth_manifest)
berth_layer(report PUBLIC berth_query)
berth_layer(kube PUBLIC berth_manifest)
berth_layer(store PUBLIC berth_manifest PRIVATE ${SQLITE_LIBRARY})
berth_layer(history PUBLIC berth_store)
berth_layer(node PUBLIC berth_manifest PRIVATE ${CMAKE_DL_LIBS})
berth_layer(cloud PUBLIC berth_kube PRIVATE OpenSSL::Crypto)
berth_layer(control PUBLIC berth_engine berth_pipeline berth_query berth_history berth_cloud berth_node PRIVATE Threads::Threads)
berth_layer(simulation PUBLIC berth_control)
berth_layer(server PUBLIC berth_control PRIVATE Boost::headers OpenSSL::SSL Threads::Threads)
berth_layer(client PUBLIC berth_server)
berth_layer(portal PUBLIC berth_client berth_report PRIVATE Boost::headers OpenSSL::SSL Threads::Threads)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(berth ${sources})
target_link_libraries(berth PRIVATE berth_portal berth_simulation CLI11::CLI11)
# The sanitizers need the shared libstdc++. For --wrap, see base/old_glibc.cc.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(berth PRIVATE -static-libstdc++ -static-libgcc LINKER:--wrap=arc4random,--wrap=_dl_find_object
                                    LINKER:--undefined=__wrap_arc4random,--gc-sections,--exclude-libs=ALL)
endif()
set_source_files_properties(cli/commands/version.cc cli/doctor_gpu.cc PROPERTIES COMPILE_DEFINITIONS BERTH_VERSION="${PROJECT_VERSION}")

# These files go into the binary as strings.
foreach(path node/cards/nvidia-smi.sh node/cards/nvidia-cuda-mps-control.sh cli/nccl-launch.sh manifest/shapes.yaml
             manifest/notebook-launch.sh cli/square.ptx)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} script)
  cmake_path(GET path FILENAME name)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"script(@script@)script\"\n" @ONLY)
endforeach()
foreach(target berth_manifest berth_node berth_portal berth)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endforeach()

# The dashboard's pages, bundled.
set(web ${PROJECT_SOURCE_DIR}/web)
find_program(NODE node REQUIRED)
find_program(NPM npm REQUIRED)
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${web}/src/*)
add_custom_command(OUTPUT ${web}/node_modules/.package-lock.json DEPENDS ${web}/package-lock.json
                   COMMAND ${NPM} ci --silent --no-audit --no-fund --ignore-scripts WORKING_DIRECTORY ${web})
add_custom_command(OUTPUT generated/assets.inc
                   DEPENDS ${pages} ${web}/bundle.mjs ${web}/node_modules/.package-lock.json ${PROJECT_SOURCE_DIR}/docs/openapi.yaml
                   COMMAND ${NODE} bundle.mjs ${CMAKE_CURRENT_BINARY_DIR}/generated/assets.inc WORKING_DIRECTORY ${web})
target_sources(berth_portal PRIVATE generated/assets.inc)
