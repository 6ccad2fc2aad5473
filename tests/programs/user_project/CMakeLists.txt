# A user's project, which finds an installed Weft.
cmake_minimum_required(VERSION 3.22)
project(User LANGUAGES C CXX)
find_package(Weft 0.1 REQUIRED)

foreach(language c cpp)
    foreach(library weft static)
        add_executable(${language}_${library} user.${language})
        target_link_libraries(${language}_${library} PRIVATE Weft::${library})
    endforeach()
endforeach()
