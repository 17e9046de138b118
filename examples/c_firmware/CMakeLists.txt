# Firmware in C for an emulated Cortex-M4. docs/c-firmware.md has the commands.
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -O2 -Wall -Wextra")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(digits C)

set(MODELS ${CMAKE_BINARY_DIR}/models CACHE PATH "The folder that flatling c-library wrote")
include(${MODELS}/flatling.cmake)

add_executable(digits.elf main.c board.c)
target_link_libraries(digits.elf PRIVATE flatling::models m)
target_compile_definitions(digits.elf PRIVATE SAMPLES="${CMAKE_SOURCE_DIR}/../../no_std_example/model/samples.bin")
target_link_options(digits.elf PRIVATE -T${CMAKE_SOURCE_DIR}/mps2.ld -nostartfiles --specs=nano.specs --specs=rdimon.specs)
