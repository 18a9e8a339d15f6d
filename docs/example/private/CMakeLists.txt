cmake_minimum_required(VERSION 3.20)
project(acme-cases LANGUAGES CXX)

find_package(verbs-conform 0.1 REQUIRED)
conform_add_private_cases(cases/private/acme)
